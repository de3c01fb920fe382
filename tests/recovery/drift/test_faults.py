"""Each fault is told once, with its own items, and what is no fault is not told."""

import random

import pytest

from papayya.alerts.models import Alert
from papayya.core.errors import Refused
from recovery.drift.episodes import accept, items_of
from recovery.drift.models import Baseline, Episode
from recovery.drift.scanning import scan
from tests.factories import RecordFactory
from tests.recovery.drift.support import BLANK, GOOD, feed, filler, ids_of, records, send, texts

SMALL = [f"t{n}" for n in range(20)]


def call_and_parse(project, replies, parse):
    batch = [
        RecordFactory.build(
            steps=[
                {"label": "call", "output": reply, "llm": {"model": "house"}},
                {"label": "parse", "output": parse(reply)},
            ],
            output=parse(reply) | {"source": "web"},
        )
        for reply in replies
    ]
    ids = send(project, batch)
    scan(project)
    return ids


@pytest.mark.parametrize("bad", ["", "x"], ids=["blank", "too short to parse"])
def test_a_fault_that_shows_in_three_steps_is_one_episode_named_after_the_first(project, bad):
    def parse(reply):
        return {"summary": reply if len(reply) > 1 else ""}

    call_and_parse(project, texts(300, 200), parse)
    ids = call_and_parse(project, [text if n % 3 else bad for n, text in enumerate(texts(150, 200, seed=1))], parse)
    call_and_parse(project, texts(120, 200, seed=2), parse)

    episode = Episode.objects.get()
    assert (episode.label, episode.state, ids_of(items_of(episode))) == ("call", "closed", ids[::3])
    assert episode.rate_after == pytest.approx(1 / 3, abs=0.01)
    assert [alert.kind for alert in Alert.objects.order_by("pk")] == ["drift.opened", "drift.closed"]


def test_items_that_only_a_later_step_shows_are_in_the_cohort_too(project):
    def parse(reply):
        return {"summary": "" if reply.startswith("?") else reply}

    call_and_parse(project, [filler(50)] * 200, parse)
    ids = call_and_parse(project, [""] * 6 + ["?" * 50], parse)

    assert ids_of(items_of(Episode.objects.get())) == ids


def test_a_later_fault_among_an_episodes_items_is_told_by_itself(project):
    feed(project, [{"text": filler(100), "tag": "a"}] * 200 + [{"text": filler(500), "tag": "a"}] * 50)
    bad = feed(project, [{"text": filler(500), "tag": ""}] * 10)

    _, second = Episode.objects.order_by("pk")
    assert ids_of(items_of(second)) == bad


@pytest.mark.parametrize("before", [["acme"], SMALL], ids=["large", "small"])
@pytest.mark.parametrize("every", [1, 2])
def test_a_new_tenant_that_lacks_a_field_opens_nothing_and_hides_nothing(project, before, every):
    whole = GOOD | {"vat": "DE1"}
    feed(project, [whole] * 300, before)
    feed(project, [whole if n % every else GOOD for n in range(120)], ["newco"])
    assert not Episode.objects.exists()

    bad = feed(project, [GOOD] * 10, before)
    feed(project, [GOOD], ["newco"])

    assert ids_of(items_of(Episode.objects.get())) == bad


def test_a_new_tenant_whose_answers_are_empty_is_still_a_fault(project):
    feed(project, [GOOD] * 300)
    bad = feed(project, [BLANK] * 10, ["newco"])

    assert ids_of(items_of(Episode.objects.get())) == bad


def test_a_small_tenant_that_loses_a_field_it_had_is_a_fault(project):
    feed(project, [GOOD | {"vat": "DE1"}] * 300, SMALL)
    bad = feed(project, [GOOD] * 8, SMALL[:1])

    assert ids_of(items_of(Episode.objects.get())) == bad


def test_a_batch_from_a_small_tenant_that_has_always_been_patchy_opens_nothing(project):
    feed(project, [BLANK if n % 40 == 0 else GOOD for n in range(400)], SMALL)
    feed(project, [BLANK, GOOD] * 50, SMALL[:1])

    assert not Episode.objects.exists()


def test_tenants_that_send_in_blocks_open_nothing(project):
    chance = random.Random(0)
    medians = {f"t{n}": chance.choice([40, 150, 400, 400, 400, 1_500]) for n in range(40)}
    for turn in range(2):
        for tenant, median in medians.items():
            send(project, records(texts(chance.choice([4, 7, 25]), median, f"{tenant}{turn}", spread=0.2), [tenant]))
    scan(project)

    assert not Episode.objects.exists()


def on_topic(project, topic, outputs):
    return send(project, [r | {"input": f"A question {n} about {topic}"} for n, r in enumerate(records(outputs))])


def test_a_new_topic_with_longer_answers_opens_nothing_until_it_has_spread_to_others(project):
    on_topic(project, "the weather", texts(300, 100))
    on_topic(project, "medieval tax law", texts(60, 900))
    on_topic(project, "the weather", texts(40, 100, seed=1))
    scan(project)
    assert not Episode.objects.exists()

    bad = []
    for topic in ("baking sour bread", "repairing old bicycles", "keeping honey bees"):
        bad += on_topic(project, topic, texts(15, 900, topic))
    scan(project)

    assert ids_of(items_of(Episode.objects.get())) == bad


def test_sizes_that_have_always_come_in_blocks_must_move_for_longer_than_a_block(project):
    for median in (200, 400, 250, 500, 300, 1_000, 120, 300):
        feed(project, texts(40, median, spread=0.15))
    assert not Episode.objects.exists()

    feed(project, texts(150, 1_200, spread=0.15))

    assert Episode.objects.get().count >= 150


@pytest.mark.parametrize("bad", [BLANK, {"summary": "Hm"}], ids=["blank", "short"])
def test_the_first_bad_item_is_in_the_cohort_although_it_is_a_new_tenants_first(project, bad):
    feed(project, [GOOD] * 300)
    ids = feed(project, [bad], ["newco"]) + feed(project, [bad] * 49)
    assert ids_of(items_of(Episode.objects.get())) == ids

    feed(project, [GOOD] * 60)

    assert Episode.objects.get().state == "closed"


def test_the_rate_is_that_of_the_cohort_whichever_condition_selected_an_item(project):
    whole = {"title": "T"} | GOOD
    feed(project, [whole] * 300)
    feed(project, [{"title": "", "summary": ""}] * 89 + [whole | {"title": ""}, whole | BLANK] * 5 + [whole | BLANK])

    assert [(episode.count, episode.rate_after) for episode in Episode.objects.all()] == [(100, 1)]


@pytest.fixture
def longer(project):
    """Answers grew for two tenants while a third, and the small ones, were quiet."""
    feed(project, [filler(100)] * 200, SMALL)
    feed(project, [filler(100)] * 600, ["acme", "globex", "quiet"])
    feed(project, [filler(500)] * 20, ["acme", "globex"])
    return Episode.objects.get()


def test_what_is_accepted_is_accepted_for_tenants_that_were_quiet(project, longer):
    accept(longer, actor="user:ops")
    feed(project, [filler(500)] * 260, ["quiet"])
    feed(project, [filler(500)] * 260, SMALL)

    assert Episode.objects.get().state == "accepted"
    assert Baseline.objects.get(tenant="quiet").size_ceiling == 625


def test_accepting_for_some_tenants_leaves_the_others_in_the_episode_and_watched(project, longer, cli):
    with pytest.raises(Refused, match='Did you mean "acme"'):
        accept(longer, actor="user:ops", tenants=["acne"])

    left = cli("drift", "accept", str(longer), "--tenant", "acme", "--json").json
    assert (left["state"], left["tenants"], left["count"]) == ("open", ["globex"], 10)
    assert accept(longer, actor="user:ops", tenants=["globex"]).state == "accepted"
    feed(project, [filler(500)] * 30, ["acme", "globex", "quiet"])

    assert Episode.objects.get(state="open").tenants == ["quiet"]


def test_a_small_tenant_can_be_given_a_normal_of_its_own(project):
    feed(project, [GOOD] * 300, SMALL)
    feed(project, [BLANK] * 8, SMALL[:1])
    accept(Episode.objects.get(), actor="user:ops", tenants=SMALL[:1])
    feed(project, [BLANK] * 260, SMALL[:1])
    feed(project, [BLANK] * 8, SMALL[1:2])

    assert Episode.objects.get(state="open").tenants == SMALL[1:2]


@pytest.mark.parametrize("after", [0, 250], ids=["while relearning", "afterwards"])
def test_only_what_was_accepted_is_relearned(project, after):
    long = {"summary": filler(500)}
    feed(project, [GOOD] * 300 + [long] * 10)
    accept(Episode.objects.get(), actor="user:ops")
    feed(project, [long] * after)
    ids = feed(project, [BLANK, long, long] * 20)

    assert ids_of(items_of(Episode.objects.get(state="open"))) == ids[::3]


def test_an_accepted_blank_does_not_come_back_as_a_short_answer(project):
    feed(project, [{"title": "T"} | GOOD] * 300 + [{"title": "T"} | BLANK] * 10)
    accept(Episode.objects.get(), actor="user:ops")
    feed(project, [{"title": "T"} | BLANK] * 300 + [{"title": ""} | BLANK] * 5)

    assert Episode.objects.get(state="open").conditions == ["field_blank:title"]
    assert Episode.objects.count() == 2
