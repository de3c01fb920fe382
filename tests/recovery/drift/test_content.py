"""Drift in what answers say, and in what whole items do."""

import json
import random

import pytest
from django.apps import apps
from django.core import serializers
from hypothesis import given
from hypothesis import strategies as st

from papayya.alerts.models import Alert
from papayya.core.expressions.document import spelt
from papayya.core.tags import REDACTED
from papayya.operations import purging
from recovery.cohorts.selection import select
from recovery.drift.detector.content.answers import number_of
from recovery.drift.episodes import accept, items_of, symptom_of
from recovery.drift.models import Episode
from recovery.drift.scanning import scan
from recovery.drift.selecting import where_of
from recovery.drift.wording import is_quote
from tests.console.support import see, signed_in
from tests.factories import RecordFactory
from tests.recovery.drift.support import feed, ids_of, prose, records, send

PLUG = "Upgrade to Quokka Plus today"


def invoice(chance, **changed):
    fields = {
        "vendor": f"Vendor {chance.randrange(500)}",
        "total": round(chance.uniform(20, 900), 2),
        "kind": chance.choice(["travel", "office", "meals", "software"]),
        "summary": prose(chance, chance.randint(12, 24)),
    }
    return fields | {name: value(fields[name]) if callable(value) else value for name, value in changed.items()}


def pipeline(project, count, *, seed=0, every=1, tenants=("acme",), item=None, **changed):
    """An agent that calls a model, parses its reply and looks the vendor up. Returns the ids of the changed items."""
    chance, batch = random.Random(f"{seed}{count}"), []
    for n in range(count):
        answer = invoice(chance, **({} if n % every else changed))
        call = {"model": "gpt-4o", "input_tokens": chance.randint(400, 600), "output_tokens": 50}
        steps = [
            {"label": "extract", "output": json.dumps(answer), "llm": call},
            {"label": "parse", "output": answer},
            {"label": "lookup", "output": {"account": chance.randrange(10_000)}},
        ]
        record = RecordFactory.build(
            steps=steps, output=answer, partition_key=tenants[n % len(tenants)], duration_ms=chance.randint(700, 1_100)
        )
        if item and not n % every:
            item(record)
        batch.append(record)
    ids = send(project, batch)
    scan(project)
    return ids[::every]


FAULTS = {
    "a blank": ({"summary": ""}, "extract", "field_blank:summary"),
    "a placeholder": ({"vendor": "N/A"}, "extract", "is:placeholder:vendor"),
    "a number as text": ({"total": str}, "extract", "type:text:total"),
    "a zero": ({"total": 0}, "extract", "step.extract.total:0"),
    "cents": ({"total": lambda total: round(total * 100)}, "extract", "step.extract.total:>1400"),
    "a new label": ({"kind": "other"}, "extract", 'step.extract.kind:"other"'),
    "a phrase": ({"summary": lambda text: f"{text[:-30]} {PLUG}."}, "extract", f'step.extract:~"{PLUG.lower()}'),
    "a step that no longer runs": ({"item": lambda r: r["steps"].pop()}, "lookup", "step_absent:lookup"),
    "a step that runs many times": (
        {"item": lambda r: r["steps"].extend(r["steps"][-1:] * 4)},
        "lookup",
        "step_runs_over:1:lookup",
    ),
    "cost": ({"item": lambda r: r["steps"][0]["llm"].update(input_tokens=9_000)}, "output", "cost_above:"),
    "duration": ({"item": lambda r: r.update(duration_ms=20_000)}, "output", "duration_above:"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_half_of_the_items_opens_one_episode_of_exactly_those(project, fault):
    changed, label, condition = FAULTS[fault]
    pipeline(project, 210)
    bad = pipeline(project, 70, every=2, **changed)

    episode = Episode.objects.get()
    assert (episode.label, episode.conditions[0][: len(condition)]) == (label, condition)
    assert ids_of(items_of(episode)) == ids_of(select(project, {"where": where_of(episode)}).items) == bad
    assert Alert.objects.count() == 1


@pytest.mark.parametrize("tenants", [["a", "b"], [f"t{n}" for n in range(40)]], ids=["large", "small"])
def test_every_item_getting_one_label_opens_one_episode_that_closes_when_the_mix_is_back(project, tenants):
    pipeline(project, 200, tenants=tenants)
    bad = pipeline(project, 30, kind="meals", tenants=tenants)

    episode = Episode.objects.get()
    assert episode.sentence == 'The "extract" step kept giving "meals" for "kind"'
    assert set(bad) <= set(ids_of(items_of(episode)))
    assert symptom_of(episode) == {"where": 'step.extract.kind:"meals"'}
    pipeline(project, 150, tenants=tenants)
    assert Episode.objects.get().state == "closed"


@pytest.mark.parametrize("fault", ["a number as text", "a zero", "a phrase"])
def test_what_was_accepted_does_not_come_back_under_another_name(project, fault):
    pipeline(project, 200)
    pipeline(project, 20, **FAULTS[fault][0])
    accept(Episode.objects.get(), actor="user:ops")
    pipeline(project, 260, **FAULTS[fault][0])

    assert Episode.objects.get().state == "accepted"


def test_dates_counters_and_names_from_the_input_are_no_drift(project):
    chance, batch = random.Random(0), []
    for n in range(520):
        customer = ["Initech", "Umbrella", "Hooli", "Wonka"][max(0, n - 160) // 100]
        output = {"day": f"2026-08-{1 + n // 230:02}", "row": n, "customer": customer}
        batch += records([output | {"text": f"Dear {customer} team, {prose(chance, 12)}"}], input=f"{customer} {n}")
    send(project, batch)
    scan(project)

    assert not Episode.objects.exists()


def test_a_phrase_that_is_a_new_tenants_own_is_no_drift(project):
    chance = random.Random(0)
    feed(project, [prose(chance, 20) for _ in range(240)])
    feed(project, [f"{prose(chance, 16)} Kind regards from Newco" for _ in range(80)], ["newco"])

    assert not Episode.objects.exists()


def test_a_phrase_is_found_in_a_script_with_no_spaces_and_again_when_it_comes_back(project):
    chance = random.Random(0)

    def answers(count, ending=""):
        return [
            "".join(chr(chance.randint(0x4E00, 0x5200)) for _ in range(40 - len(ending))) + ending for _ in range(count)
        ]

    feed(project, answers(200))
    first = feed(project, answers(20, "请关注我们"))
    feed(project, answers(60))
    second = feed(project, answers(20, "请关注我们"))

    assert [ids_of(items_of(episode)) for episode in Episode.objects.order_by("pk")] == [first, second]


@pytest.mark.parametrize("every", [2, 6])
def test_answers_that_leak_keep_a_cohort_of_their_own_when_all_answers_get_longer(project, every):
    chance = random.Random(0)
    feed(project, [prose(chance, chance.randint(10, 20)) for _ in range(200)])
    ids = feed(project, [prose(chance, 80) + " <|im_end|>" * (n % every == every - 1) for n in range(60)])

    cohorts = sorted((ids_of(items_of(episode)) for episode in Episode.objects.all()), key=len)
    assert cohorts == [ids[every - 1 :: every], ids]


def test_an_option_that_a_new_topics_questions_offer_is_no_new_phrase(project):
    chance, batch = random.Random(0), []
    for n in range(300):
        topic = f"topic{'abcdefghij'[n // 30]}" if n < 240 else "usual"
        answer = f"{prose(chance, 8)} {'most of the time' * (n >= 240 and n % 2)} {prose(chance, 8)} {topic}"
        batch += records([answer], input=f"Which of the options is it most like, this time? {prose(chance, 3)}")
    send(project, batch)
    scan(project)

    assert [episode.sentence for episode in Episode.objects.all()] == []


def purge(project, **terms):
    job = purging.start(project, actor="tests", **terms)
    while not job.finished_at:
        purging.advance(job)


def all_of_drift():
    models = [*apps.get_app_config("drift").get_models(), Alert]
    return serializers.serialize("json", [row for model in models for row in model.objects.all()]).lower()


@pytest.mark.parametrize("payloads_only", [True, False])
@pytest.mark.parametrize("changed", [FAULTS["a phrase"][0], {"kind": "quokka"}], ids=["phrase", "value"])
def test_a_quote_is_erased_with_the_last_item_that_holds_it(project, cli, changed, payloads_only):
    pipeline(project, 200, tenants=["a", "b"])
    pipeline(project, 20, tenants=["a", "b"], **changed)
    assert "quokka" not in json.dumps(list(Alert.objects.values("title", "facts"))).lower()

    purge(project, tenant="a", payloads_only=payloads_only)
    assert "quokka" in all_of_drift()
    purge(project, tenant="b", payloads_only=payloads_only)

    assert "quokka" not in all_of_drift()
    episode = Episode.objects.get()
    assert (episode.state, items_of(episode).count()) == ("closed", 0)
    assert "since purged" in cli("drift", "show", str(episode)).out
    assert "since purged" in see(signed_in("administrator", project), f"/admin/drift/episode/{episode}/change/")


def test_what_redaction_left_in_a_values_place_is_no_new_value_or_phrase(project):
    chance = random.Random(0)
    feed(project, [invoice(chance) for _ in range(200)])
    hidden = [invoice(chance, vendor=REDACTED, summary=lambda text: f"{text[:-11]} {REDACTED}") for _ in range(60)]
    steps = [{"label": "output", "output": output, "output_loss": "redacted"} for output in hidden]
    batch = [record | {"steps": [step]} for record, step in zip(records(hidden), steps, strict=True)]
    send(project, [{key: value for key, value in record.items() if key != "output"} for record in batch])
    scan(project)

    assert not [episode.sentence for episode in Episode.objects.all() if any(map(is_quote, episode.terms))]


def test_the_alert_the_page_and_the_command_compare_the_cohort_with_normal_items(project, cli):
    good = pipeline(project, 200, item=lambda record: record.update(tags={"prompt": "v6"}))
    bad = pipeline(project, 10, total=0, item=lambda record: record.update(tags={"prompt": "v7"}))
    episode, facts = Episode.objects.get(), dict(Alert.objects.get().facts)
    common = "100% have tag.prompt:v7, against 0%"

    assert facts["in_common"] == [common]
    assert (good[-1] in facts["example_before"], bad[0] in facts["example_after"]) == (True, True)
    assert common in see(signed_in("administrator", project), f"/admin/drift/episode/{episode}/change/")
    shown = cli("drift", "show", str(episode), "--json").json
    assert (shown["in_common"], shown["where"]) == ([common], "step.extract.total:0")
    assert '"total": 0' in shown["examples"]["after"]["answer"]

    purge(project, tenant="acme")
    assert "prompt:v7" not in all_of_drift()


@given(st.integers(-(10**15), 10**15) | st.floats(-1e30, 1e30))
def test_a_number_is_read_back_from_a_search_document(number):
    assert number_of(spelt(number)) == number
