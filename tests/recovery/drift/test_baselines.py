from papayya.ledger.models import Agent, Item
from recovery.drift.detector import limits
from recovery.drift.episodes import items_of
from recovery.drift.models import Baseline, Episode, Watch
from recovery.drift.scanning import scan
from recovery.drift.thresholds import Thresholds, thresholds_for
from tests.factories import AgentFactory
from tests.recovery.drift.support import BLANK, GOOD, feed, records, send


def thresholds(tenant="acme"):
    return thresholds_for(Agent.objects.get(), "output", tenant)


def name(number):
    """Letters only, since a key with digits in it may be taken for data."""
    return "k" + "".join("ghijklmnop"[int(digit)] for digit in str(number))


def test_a_baseline_arms_at_the_200th_item_with_its_floors_and_ceiling(project):
    AgentFactory(project=project)
    assert thresholds() == Thresholds(False, 0, {})
    outputs = [["x" * 10] * count for count in range(10, 210)]

    feed(project, outputs[:57])
    assert thresholds() == Thresholds(False, 57, {})
    feed(project, outputs[57:199])
    assert not thresholds().armed
    feed(project, outputs[199:])

    # The 2nd percentile is the 4th value, 13 elements; the 98th is the 196th, 205.
    assert thresholds() == Thresholds(
        True, 200, {"below_size_floor": 104, "above_size_ceiling": 2_562, "below_count_floor": 11}
    )


def test_a_large_tenant_has_its_own_and_small_ones_share(project):
    feed(project, ["x" * 100] * 200, [f"t{n}" for n in range(20)])
    feed(project, ["x" * 1_000] * 200, ["large"])

    assert [thresholds(tenant).by_kind["below_size_floor"] for tenant in ("t3", "unheard-of", "large")] == [80, 80, 800]
    assert (thresholds(None).by_kind["below_size_floor"], thresholds(None).by_kind["above_size_ceiling"]) == (80, 1_250)
    assert not Episode.objects.exists()


def test_it_goes_on_learning_while_it_is_quiet(project):
    feed(project, ["x" * 100] * 200 + ["x" * 120] * 150)

    assert (thresholds().seen, thresholds().by_kind["above_size_ceiling"]) == (350, 150)


def test_it_learns_nothing_from_an_episode_not_even_its_first_items(project):
    feed(project, ["x" * 100] * 298 + ["x" * 5] * 300 + ["x" * 100] * 200 + ["x" * 5] * 5)

    first, second = Episode.objects.order_by("pk")
    assert (first.state, second.threshold, second.rate_before) == ("closed", 80, 0)


def test_re_drives_neither_teach_nor_trip_nor_are_selected(project):
    def redrive(outputs):
        Item.objects.filter(uuid__in=send(project, records(outputs))).update(origin=Item.Origin.RELEASE)
        scan(project)

    feed(project, [GOOD] * 200)
    redrive([BLANK] * 20 + [GOOD] * 20)
    assert (thresholds().seen, Episode.objects.count()) == (200, 0)

    feed(project, [BLANK] * 5)
    redrive([BLANK] * 5 + [GOOD] * 60)
    episode = Episode.objects.get()
    assert (episode.state, episode.count, items_of(episode).count()) == ("open", 5, 5)


def test_a_field_that_a_deploy_adds_comes_to_be_watched(project):
    feed(project, [GOOD] * 400 + [GOOD | {"tag": "a"}] * 300 + [GOOD | {"tag": ""}] * 5)

    assert Episode.objects.get().conditions == ["field_blank:tag"]


def test_keys_past_the_limit_are_counted_and_a_declared_one_is_still_watched(project):
    def run(numbers, summary):
        for record, number in zip(batch := records(["done"] * len(numbers)), numbers, strict=True):
            wide = {name(group): dict.fromkeys(map(name, range(40)), 1) for group in range(4)}
            output = wide | {"z": {name(number * 10 + n): 1 for n in range(10)} | {"summary": summary}}
            record["steps"] = [{"label": "ask", "output": output, "contract": {"expect_fields": ["z.summary"]}}]
        send(project, batch)
        scan(project)
        return Baseline.objects.get(label="ask", tenant="acme")

    baseline = run(range(200), "fine")
    assert baseline.watched_fields == limits.FIELDS + 1
    assert baseline.unwatched == 4 * 41 + 1 + 2_000 - limits.FIELDS
    assert len(baseline.learned) < 20_000

    run(range(200, 205), "")
    assert "field_blank:z.summary" in Episode.objects.get().conditions


def test_a_new_reason_for_every_item_does_not_grow_the_state_or_hide_a_real_one(project):
    def run(reasons):
        batch = records(["done"] * len(reasons))
        for record, reason in zip(batch, reasons, strict=True):
            record["steps"] = [{"label": "ask", "output": "fine", "checks": [{"reason": reason}]}]
        send(project, batch)
        scan(project)
        return len(Baseline.objects.get(label="ask", tenant="acme").state)

    assert run([f"bad {n}" for n in range(500)]) * 1.2 > run([f"bad {n}" for n in range(500, 1_000)])

    run(["the same"] * 5)
    assert Episode.objects.get().conditions == ["verdict:user:the same"]


def test_labels_past_the_limit_are_counted_and_the_output_is_still_watched(project, api):
    feed(project, [GOOD] * 2, steps=[{"label": f"chunk {n}", "output": "x"} for n in range(limits.STEPS + 7)])

    assert Watch.objects.count() == limits.STEPS + 1
    rows = api.get("/api/v1/drift/baselines/", {"limit": 1000}).json()["results"]
    assert {row["label"]: row["unwatched_steps"] for row in rows if row["unwatched_steps"]} == {"output": 14}


def test_tenants_past_the_limit_stay_in_the_pool_and_are_watched_there(project, monkeypatch):
    monkeypatch.setattr(limits, "OWN_TENANTS", 1)
    feed(project, [GOOD] * 420, ["first", "second"])
    feed(project, [BLANK] * 5, ["second"])

    assert [str(baseline) for baseline in Baseline.objects.order_by("pk")] == ["output (pooled)", "output (first)"]
    assert Episode.objects.get().tenants == ["second"]
