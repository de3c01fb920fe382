from datetime import UTC, datetime, timedelta

import pytest

from papayya.alerts.models import Alert
from papayya.core.errors import Refused
from papayya.ledger.models import AuditEntry, Item
from recovery.drift.charts import chart_of
from recovery.drift.comparing import examples_of
from recovery.drift.detector import limits
from recovery.drift.episodes import accept, acknowledge, find_episode, items_of, parts_of, symptom_of
from recovery.drift.models import Baseline, Episode
from recovery.drift.scanning import scan
from tests.factories import ProjectFactory, RecordFactory
from tests.recovery.drift.support import BLANK, GOOD, feed, filler, ids_of, records, send, texts


@pytest.fixture
def episode(project):
    feed(project, [GOOD] * 200, agent_version="v1")
    feed(project, [BLANK] * 10, agent_version="v2")
    return Episode.objects.get()


def test_identical_outputs_open_nothing(project):
    feed(project, [GOOD] * 250)

    assert not Episode.objects.exists()


@pytest.mark.parametrize(
    ("output", "conditions"),
    [
        ({"title": "T", "summary": ""}, ["field_blank:summary"]),
        ({"title": "T", "summary": None}, ["field_blank:summary"]),
        ({"title": "T"}, ["field_missing:summary", "field_blank:summary"]),
    ],
)
def test_a_field_that_goes_blank_opens_an_episode_of_exactly_those_items(project, output, conditions):
    feed(project, [{"title": "T"} | GOOD] * 200)
    bad = feed(project, [output] * 50)

    episode = Episode.objects.get()
    assert (episode.label, episode.conditions, episode.tenants) == ("output", conditions, ["acme"])
    assert (episode.count, episode.rate_before, episode.rate_after, episode.normal_share) == (50, 0, 1, 0)
    assert ids_of(items_of(episode)) == bad
    assert str(episode.first_item.uuid) == bad[0]
    assert str(episode.detected_item.uuid) in bad[:4]
    assert symptom_of(episode) == {"signs": [{"label": "output", "condition": c} for c in conditions]}


ROWS = {"rows": [{"amount": 1}] * 10, "place": {"city": "Oslo"}}


@pytest.mark.parametrize(
    ("step", "conditions"),
    [
        ({"error": {"type": "Timeout", "category": "timeout"}}, ["error:Timeout", "error_category:timeout"]),
        ({"output": ROWS, "llm": {"stop_reason": "length"}}, ["truncated", "verdict:llm_stop_reason:length"]),
        ({"output": ROWS, "checks": [{"reason": "rude"}]}, ["verdict:user:rude"]),
        ({"output": ROWS | {"rows": [{"amount": 1}] * 2}}, ["below_count_floor:8"]),
        ({"output": ROWS | {"rows": [{"amount": None}] * 10}}, ["field_blank:rows[].amount"]),
        ({"output": ROWS | {"place": {"city": filler(70)}}}, ["above_size_ceiling:17"]),
        ({"output": ROWS | {"place": None}}, ["field_blank:place"]),
    ],
)
def test_each_kind_of_condition_opens_one_episode_for_a_step_and_the_output_that_repeats_it(project, step, conditions):
    def batch(count, step):
        last = {"error": step["error"]} if "error" in step else {"echo": True}
        made = RecordFactory.build_batch(count, steps=[{"label": "ask", **step}, {"label": "output", **last}])
        return [{name: value for name, value in record.items() if name != "output"} for record in made]

    send(project, batch(200, {"output": ROWS}))
    bad = send(project, batch(10, step))
    scan(project)

    episode = Episode.objects.get()
    assert (episode.label, episode.conditions) == ("ask", conditions)
    assert ids_of(items_of(episode)) == bad


def test_a_step_that_is_renamed_as_it_breaks_still_shows_in_the_output(project):
    feed(project, [GOOD] * 200, steps=[{"label": "ask", "output": GOOD}])
    feed(project, [BLANK] * 10, steps=[{"label": "ask-again", "output": BLANK}])

    assert Episode.objects.get().conditions == ["step_absent:ask", "field_blank:summary"]


def test_one_bad_turn_of_a_loop_counts(project):
    feed(project, ["done"] * 200, steps=[{"label": "turn", "output": GOOD}] * 3)
    bad = feed(project, ["done"] * 5, steps=[{"label": "turn", "output": output} for output in (GOOD, BLANK, GOOD)])

    assert ids_of(items_of(Episode.objects.get())) == bad


def test_a_size_episode_selects_what_crossed_its_frozen_threshold_and_nothing_else(project):
    feed(project, texts(400, 400))
    feed(project, texts(60, 200))
    threshold = Episode.objects.get().threshold
    feed(project, texts(200, 200, seed=1))

    episode = Episode.objects.get()
    since = Item.objects.filter(sequence__gte=episode.first_item.sequence)
    assert episode.threshold == threshold
    assert ids_of(items_of(episode)) == ids_of(since.filter(steps__size__lt=threshold))
    assert episode.count == items_of(episode).count() < since.count()
    assert episode.normal_share == pytest.approx(sum(len(t) < threshold for t in texts(400, 400)) / 400, abs=0.02)
    assert episode.rate_after == pytest.approx(episode.count / since.count(), abs=0.02)


def test_tenants_share_an_episode_and_each_keeps_its_own_threshold(project):
    for tenant, size in (("long", 1_000), ("short", 100), ("well", 50)):
        feed(project, [filler(size)] * 200, [tenant])
    feed(project, [filler(300), filler(20), filler(50)] * 10, ["long", "short", "well"])

    episode = Episode.objects.get()
    assert (episode.tenants, episode.count) == (["long", "short"], 20)
    assert episode.conditions == ["below_size_floor:800", "below_size_floor:80"]
    assert symptom_of(episode, "long")["signs"][0]["condition"] == "below_size_floor:800"
    assert [sign["condition"] for sign in symptom_of(episode)["signs"]] == ["below_size_floor:80"]
    parts = [(items_of(episode).filter(part), symptom) for part, symptom in parts_of(episode)]
    assert [(items.count(), symptom) for items, symptom in parts] == [
        (10, symptom_of(episode, t)) for t in episode.tenants
    ]


def test_a_large_tenant_for_which_a_blank_is_normal_stays_out_of_the_pools_episode(project):
    small = [f"t{n}" for n in range(20)]
    feed(project, [GOOD] * 100, small)
    feed(project, [GOOD, BLANK, GOOD, GOOD, GOOD] * 40, ["patchy"])
    feed(project, [GOOD] * 100, small)
    bad = feed(project, [BLANK] * 20, small)
    feed(project, [GOOD, BLANK, GOOD, GOOD, GOOD], ["patchy"])

    assert ids_of(items_of(Episode.objects.get())) == bad


def test_unrelated_faults_are_separate_episodes(project, episode):
    feed(project, [GOOD | {"summary": filler(500)}] * 10)

    assert [e.conditions for e in Episode.objects.order_by("pk")] == [episode.conditions, ["above_size_ceiling:37"]]


def test_it_closes_when_the_step_is_normal_again_and_selects_nothing_later(project, episode):
    acknowledge(episode, actor="user:ops")
    feed(project, [BLANK])
    assert Episode.objects.get().state == "acknowledged"

    feed(project, [GOOD] * 60 + [BLANK])

    episode.refresh_from_db()
    assert (episode.state, episode.count, items_of(episode).count(), episode.rate_after) == ("closed", 11, 11, 1)
    assert [alert.kind for alert in Alert.objects.order_by("pk")] == ["drift.opened", "drift.closed"]
    for act in (acknowledge, accept):
        with pytest.raises(Refused, match="The episode is closed"):
            act(episode, actor="user:ops")


def test_failures_are_no_recovery(project, episode):
    failing = RecordFactory.build_batch(80, error="boom")
    send(project, [{name: value for name, value in record.items() if name != "output"} for record in failing])
    scan(project)

    assert list(Episode.objects.values_list("state", flat=True)) == ["open", "open"]


def test_accepting_makes_it_normal_and_arms_the_baseline_again(project):
    def run(text, count):
        return feed(project, [text] * count, steps=[{"label": "ask", "output": text}])

    run(filler(500), 200)
    run(filler(100), 10)
    episode = accept(Episode.objects.get(), actor="user:ops")
    baseline = Baseline.objects.filter(label="ask", tenant="acme")
    assert (baseline.get().relearning, baseline.get().seen) == (["below_size_floor"], 0)

    run(filler(100), 200)
    assert (Episode.objects.get().state, items_of(episode).count(), baseline.get().size_floor) == ("accepted", 10, 80)
    assert AuditEntry.objects.get(action="episode.accept").actor == "user:ops"

    run(filler(10), 5)
    assert Episode.objects.get(state="open").conditions == ["below_size_floor:80"]


def test_an_episode_is_found_by_a_prefix_and_only_in_its_project(project, episode):
    assert find_episode(project, str(episode.uuid)[:6].upper()) == episode
    for where, reference in ((ProjectFactory(), episode.uuid), (project, "nonsense")):
        with pytest.raises(Refused, match="papayya drift list"):
            find_episode(where, reference)


def test_the_chart_shows_the_onset_the_threshold_and_the_deploy(project):
    start = datetime(2026, 8, 1, tzinfo=UTC)
    batch = records([filler(500)] * 200, agent_version="v1") + records([filler(50)] * 20, agent_version="v2")
    ids = send(project, [r | {"created_at": (start + timedelta(minutes=n)).isoformat()} for n, r in enumerate(batch)])
    scan(project)
    episode = Episode.objects.get()

    chart = chart_of(episode)

    assert (chart.measure, chart.threshold, chart.deploys) == ("size", 400, [(chart.onset, "version", "v2")])
    assert {(point.rate, point.median) for point in chart.points[: chart.onset]} == {(0, 500)}
    assert {(point.rate, point.median) for point in chart.points[chart.onset :]} == {(1, 50)}
    assert chart.points[chart.onset].at == episode.onset_at == start + timedelta(minutes=200)
    assert [str(item.uuid) for item in examples_of(episode)] == ids[199:201]


def test_baselines_and_episodes_outlive_their_items(project, episode):
    Item.objects.all().delete()
    episode.refresh_from_db()
    assert (chart_of(episode).points, examples_of(episode)) == ([], (None, None))

    later = feed(project, [BLANK] * 2)

    episode.refresh_from_db()
    assert (episode.count, episode.first_item, ids_of(items_of(episode))) == (12, None, later)
    assert Baseline.objects.get(tenant="acme").armed


def test_the_largest_episode_is_still_one_query(project, episode):
    tenants = ["acme", *(f"t{n}" for n in range(limits.OWN_TENANTS - 1)), None]
    episode.outside = tenants[:-1]
    episode.thresholds = [
        {"tenant": tenant, "condition": condition, "normal_share": 0}
        for n, tenant in enumerate(tenants)
        for condition in (f"below_size_floor:{n + 1}", f"above_size_ceiling:{n + 900}", f"below_count_floor:{n}")
    ] + [{"tenant": "acme", "condition": f"field_blank:f{n}", "normal_share": 0} for n in range(limits.CONDITIONS)]

    assert items_of(episode).count() == 10
