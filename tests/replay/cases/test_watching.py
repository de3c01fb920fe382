import random

import pytest

from papayya.alerts.models import Alert
from papayya.ledger.models import Deployment
from papayya.runner.agents import make_current
from replay.cases import actions, rates
from replay.cases.tasks import watch_cases
from signals.recording import record_signal
from tests.console.support import see
from tests.factories import make_items
from tests.replay.cases.support import counts, like, open_case, release, state, traffic
from tests.replay.releases.support import EMPTY, GOOD, deploy

REASON = {"reason": "Known.", "actor": "tests"}


def deployed(project, name):
    return Deployment.objects.create(version=deploy(project, name)).version


@pytest.fixture
def case(project):
    """It began on v2, and was put right and resolved on v3."""
    deployed(project, "v1")
    traffic(project, 50, agent_version="v1")
    deployed(project, "v2")
    case = open_case(project, **like(traffic(project, 5, every=1, agent_version="v2")[0]))
    deployed(project, "v3")
    release(case, GOOD)
    return actions.resolve(case, actor="tests")


@pytest.mark.parametrize("version", ["v3", "v4", None])
def test_one_item_in_a_hundred_on_the_fix_or_later_is_a_regression(project, case, version):
    traffic(project, 50, agent_version=version)
    assert state(case) == "resolved"

    traffic(project, 100, every=100, agent_version=version)
    traffic(project, 2, every=1, agent_version=version)

    alert = Alert.objects.get(kind="case.regressed")
    assert (state(case), counts(case), dict(alert.facts)["case"]) == ("regressed", (8, 5, 0, 3), str(case))
    assert "1 of 150 items" in alert.title


def test_a_straggler_is_outstanding_and_no_regression(project, case, admin_client):
    assert "Blank" not in see(admin_client, "/admin/")

    traffic(project, 3, every=1, agent_version="v2")

    assert (state(case), counts(case)) == ("resolved", (8, 5, 0, 3))
    assert "Case, resolved: 3 of 8 items outstanding" in see(admin_client, "/admin/")
    assert release(case, GOOD).released == 3
    assert "Blank" not in see(admin_client, "/admin/")


def test_a_rollback_to_the_faulty_version_is_a_regression(project, case):
    agent = project.agents.get()
    make_current(agent, agent.versions.get(name="v2"), actor="tests")

    traffic(project, 1, every=1, agent_version="v2")

    assert state(case) == "regressed"


def test_a_case_that_regressed_is_resolved_and_watched_again(project, case):
    traffic(project, 1, every=1, agent_version="v3")
    deployed(project, "v4")
    release(case, GOOD)
    case.refresh_from_db()
    actions.resolve(case, actor="tests")

    traffic(project, 1, every=1, agent_version="v3")
    assert state(case) == "resolved"
    traffic(project, 1, every=1, agent_version="v4")
    assert (state(case), Alert.objects.filter(kind="case.regressed").count()) == ("regressed", 2)


def test_another_agent_or_tenant_does_not_reopen_it(project, case):
    traffic(project, 2, every=1, agent="tagger")
    traffic(project, 2, every=1, partition_key="globex", agent_version="v3")

    assert (state(case), counts(case)) == ("resolved", (5, 5, 0, 0))


def test_the_window_and_the_version_of_its_selection_do_not_bound_the_watch(project):
    traffic(project, 3, every=1, bad=EMPTY, agent_version="v9", created_at="2026-03-02T09:00:00Z")
    case = open_case(project, agent="summarizer", version="v9", until="2026-03-03")
    actions.resolve(case, version="v10", **REASON)

    traffic(project, 1, every=1, bad=EMPTY, agent_version="v8")  # never seen before, and older by its number
    assert (state(case), counts(case)[0]) == ("resolved", 4)
    traffic(project, 1, every=1, bad=EMPTY, agent_version="v10")
    assert state(case) == "regressed"


def test_a_version_of_the_application_that_had_the_fix_before_it_was_deployed_here_is_watched(project):
    traffic(project, 2, every=1, bad=EMPTY, agent_version="monday")
    traffic(project, 2, agent_version="tuesday")
    deployed(project, "9c21e8b4")
    case = actions.resolve(open_case(project), **REASON)

    traffic(project, 1, every=1, bad=EMPTY, agent_version="monday")
    assert state(case) == "resolved"
    traffic(project, 1, every=1, bad=EMPTY, agent_version="tuesday")
    assert state(case) == "regressed"


def test_a_record_that_arrives_late_is_a_straggler(project):
    traffic(project, 2, every=1, bad=EMPTY)
    case = actions.resolve(open_case(project), **REASON)

    traffic(project, 1, every=1, bad=EMPTY, created_at="2026-03-02T09:00:00Z")

    assert (state(case), counts(case)[0]) == ("resolved", 3)


def test_only_a_flag_on_an_item_from_after_the_fix_is_a_regression(project):
    first, old = make_items(project, 2)
    record_signal(project, {"item": first}, actor="tests")
    case = actions.resolve(open_case(project, flagged=True), **REASON)
    [new] = traffic(project, 1)

    for item, expected in ((old, "resolved"), (new, "regressed")):
        record_signal(project, {"item": item}, actor="tests")
        watch_cases()
        assert state(case) == expected
    assert counts(case)[0] == 3


@pytest.mark.parametrize("windowed", [True, False])
def test_its_ordinary_rate_does_not_reopen_it_and_a_higher_one_does(project, windowed):
    traffic(project, 500, every=25, bad=EMPTY)
    first = traffic(project, 40, every=1, bad=EMPTY)[0]
    traffic(project, 200, every=25, bad=EMPTY)
    case = open_case(project, agent="summarizer", since=first.created_at.isoformat() if windowed else None)
    affected = counts(actions.resolve(case, **REASON))[0]

    traffic(project, 500, every=25, bad=EMPTY)
    assert (state(case), counts(case)[0]) == ("resolved", affected)
    assert case.ordinary_rate == pytest.approx(0.04, abs=0.003)

    traffic(project, 60, every=2, bad=EMPTY)
    assert (state(case), counts(case)[0] - affected) in {("regressed", 30), ("regressed", 31)}


def test_a_selection_that_names_no_fault_is_not_watched(project):
    traffic(project, 3, agent_version="v1")
    case = actions.resolve(open_case(project, version="v1", outcome="any"), **REASON)

    traffic(project, 3, agent_version="v1")

    assert (state(case), counts(case)[0]) == ("resolved", 3)


def matches(chance, rate, count):
    return [position for position in range(count) if chance.random() < rate]


@pytest.mark.parametrize(("ordinary", "raised"), [(0.001, 0.01), (0.02, 0.1), (0.3, 0.6)])
def test_random_traffic_seldom_seems_to_rise_and_a_real_rise_is_found(ordinary, raised):
    chance, false, found = random.Random(7), 0, 0
    for _ in range(40):
        before = len(matches(chance, ordinary, 5_000))
        false += rates.rise(matches(chance, ordinary, 10_000), before, 5_000) is not None
        found += rates.rise(matches(chance, raised, 3_000), before, 5_000) is not None

    assert (false <= 2, found >= 38) == (True, True), (false, found)


@pytest.mark.parametrize("rate", [0.01, 0.3, 1])
def test_a_fault_with_no_healthy_matches_begins_at_its_first_item(rate):
    chance = random.Random(7)
    for healthy in (0, 30, 2_000):
        row = [healthy + position for position in matches(chance, rate, 2_000)]
        assert rates.onset(row, row[0]) == row[0]
