import pytest

from papayya.core.errors import Refused
from papayya.ledger.costs.rates import set_rate
from papayya.operations import purging
from recovery.triage.actions import preview_picked, triage
from replay.cases import actions
from replay.cases.summary import Summary
from replay.releases import controls
from signals.models import Signal
from signals.recording import record_signal, withdraw_signals
from tests.factories import make_item, make_items
from tests.replay.cases.support import HOLLOW, counts, like, open_case, release, traffic
from tests.replay.releases.support import CRASH, EMPTY, GOOD, bad_items, call, deploy, execute, preview_of, start


@pytest.fixture(autouse=True)
def deployed(project):
    deploy(project)


def mark(item, action):
    triage(item.project, item.project.items.filter(pk=item.pk), action, actor="tests")


def test_a_case_is_outstanding_until_every_item_is_right(project):
    dismissed, acknowledged, *_ = bad_items(project, 6)
    make_item(project, agent="tagger", **EMPTY)
    case = open_case(project)
    mark(dismissed, "dismiss")
    mark(acknowledged, "acknowledge")

    controls.cancel(release(case, CRASH, canary=2), actor="tests")
    bad_items(project, 1, partition_key="globex")
    assert counts(case) == (7, 0, 1, 6)

    assert release(case, GOOD).released == 6
    assert counts(case) == (7, 6, 1, 0)
    assert [(each.tenant, each.recovered) for each in Summary(case).tenants] == [("acme", 5), ("globex", 1)]
    assert preview_of(project, case=str(case)).total == 0


def test_what_was_recovered_before_it_opened_is_counted_and_not_run_again(project):
    bad_items(project, 2)
    start(project)
    execute(GOOD)
    bad_items(project, 1)

    case = open_case(project)

    assert (counts(case), release(case, GOOD).released) == ((3, 2, 0, 1), 1)


@pytest.mark.parametrize("way", ["probe", "episode", "preview"])
def test_a_frozen_selection_takes_in_new_items_and_keeps_its_symptom(project, way):
    traffic(project, 210)
    hollow = traffic(project, 30, every=1)
    terms = {"drift_episode": str(project.episodes.get())} if way == "episode" else like(hollow[0])
    case = open_case(project, **{"preview": str(preview_of(project, **terms))} if way == "preview" else terms)

    traffic(project, 4, every=2)
    assert release(case, HOLLOW).members.filter(verdict="still_not_ok").count() == 32
    assert counts(case) == (32, 0, 0, 32)
    release(case, GOOD)
    assert counts(case) == (32, 32, 0, 0)


def test_a_redrive_that_mended_another_fault_has_not_mended_this_one(project):
    item = make_item(project, steps=[{"label": "fetch", "output": ""}], **HOLLOW)
    other = make_item(project, **HOLLOW)
    assert start(project).members.get().source == item
    execute(HOLLOW)

    case = open_case(project, **like(other))

    assert (item.releases.get().verdict, counts(case)) == ("recovered", (2, 0, 0, 2))
    assert (release(case, GOOD).released, counts(case)) == (2, (2, 2, 0, 0))


def test_a_case_of_flags_follows_new_and_withdrawn_ones_and_needs_review(project):
    first, later, mistaken = make_items(project, 3)
    for item in (first, mistaken):
        record_signal(project, {"item": item}, actor="tests")
    case = open_case(project, flagged=True)

    record_signal(project, {"item": later}, actor="tests")
    withdraw_signals(project, Signal.objects.filter(pinned=mistaken), actor="tests")
    started = release(case, GOOD)

    assert (counts(case), Summary(case).total.in_review, Summary(case).purged) == ((2, 0, 0, 2), 2, 0)
    controls.review(started, started.members.filter(source=later), accept=True, actor="tests")
    assert counts(case) == (2, 1, 0, 1)


def test_a_case_of_picked_rows_takes_in_no_other(project):
    picked, _other = bad_items(project, 2)
    preview = preview_picked(project, project.items.filter(pk=picked.pk), by_name=True, flagged=False, actor="tests")
    case = open_case(project, preview=str(preview))

    bad_items(project, 1)
    preview.delete()

    assert counts(case) == (1, 0, 0, 1)
    assert "not watched" in Summary(case).watch


def test_what_is_dismissed_or_recovered_after_a_pull_is_not_released(project):
    dismissed, recovered, _left = bad_items(project, 3)
    case = open_case(project)
    start(project, preview_of(project, ids=[recovered.item_id]))
    pulled = preview_of(project, case=str(case))
    execute(GOOD)
    mark(dismissed, "dismiss")

    started = start(project, pulled)

    assert (pulled.total, started.released, started.skipped["triaged"], started.skipped["recovered"]) == (3, 1, 1, 1)


def test_resolving_with_items_outstanding_needs_a_reason(project):
    bad_items(project, 2)
    case = open_case(project)
    start(project, hold=True)

    with pytest.raises(Refused, match="2 outstanding items"):
        actions.resolve(case, reason=" ", actor="tests")

    assert actions.resolve(case, reason="The tenant has left.", actor="tests").state == "resolved"
    assert case.events.last().text.endswith("with 2 items outstanding. The tenant has left.")


def test_costs_are_of_the_affected_items_and_of_every_attempt(project):
    set_rate(project, "house", input=1, output=1, actor="tests")
    make_items(project, 2, **call(1_000) | EMPTY)
    make_item(project, **call(5, "unheard-of") | EMPTY)
    case = open_case(project)

    release(case, call(100) | EMPTY)
    release(case, call(10))

    total = Summary(case).total
    assert (total.cost, total.redrive_cost, total.unpriced) == (2_000 * 10**6, 330 * 10**6, 1)


def test_purged_items_leave_the_counts_and_are_counted_apart(project):
    bad_items(project, 2, partition_key="gone")
    case = open_case(project)
    release(case, GOOD)
    bad_items(project, 1, partition_key="gone")
    bad_items(project, 1)
    assert counts(case) == (4, 2, 0, 2)

    job = purging.start(project, actor="tests", tenant="gone")
    while not job.finished_at:
        purging.advance(job)

    assert (counts(case), Summary(case).purged) == ((1, 0, 0, 1), 3)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"title": "A\nB"}, "U+000A"),
        ({"title": "x" * 256}, "Shorten"),
        ({"selection": {"tenant": "nobody"}}, "No item matches"),
        ({"selection": {"agnet": "summarizer"}}, "agent"),
        ({"selection": {"case": "abcd"}}, "from another"),
    ],
)
def test_a_refusal_opens_nothing(project, api, body, said):
    bad_items(project, 1)

    response = api.post("/api/v1/cases/", {"title": "Blank"} | body)

    assert (response.status_code, project.cases.count()) == (400, 0)
    assert said in response.json()["error"]["message"]
