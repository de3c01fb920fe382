"""Real models' outputs, from public data that may sit beside the checkout."""

import json

import pytest

from recovery.drift.episodes import items_of, symptom_of
from recovery.drift.models import Episode, Notice
from recovery.drift.scanning import scan
from tests.factories import RecordFactory, store


@pytest.fixture
def bring(project, shared_data):
    def bring(name):
        rows = map(json.loads, (shared_data / "outputs" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
        records = [
            RecordFactory(
                item_id=row["id"],
                partition_key=row["tenant"],
                steps=[{"label": "output", "output": row["output"], "llm": {"model": row["model"]}}],
            )
            for row in rows
        ]
        for record in records:
            del record["output"]
        items = store(project, records)
        scan(project)
        return items

    return bring


def test_a_model_that_stops_showing_its_work_is_caught_within_ten_items(bring):
    bring("maths.gpt-4-0314")
    assert [episode.sentence for episode in Episode.objects.all()] == []

    new = bring("maths.gpt-4-0613")

    episode = Episode.objects.get()
    assert episode.first_item == new[0]
    assert episode.detected_item in new[:10]
    assert episode.changes == [{"what": "model", "before": "gpt-4-0314", "after": "gpt-4-0613"}]
    assert episode.tenants == ["composite", "counthappynumber", "prime"]
    assert set(items_of(episode)) == set(new)
    assert episode.count == len(new)
    assert len({symptom_of(episode, tenant)["signs"][0]["condition"] for tenant in episode.tenants}) == 3


@pytest.mark.parametrize("names", [("gsm8k.6b", "gsm8k.175b"), ("tasks.text-davinci-001", "tasks.text-davinci-002")])
def test_another_model_with_like_outputs_is_a_notice_and_no_episode(bring, names):
    for name in names:
        bring(name)

    assert not Episode.objects.exists()
    assert Notice.objects.count() == 1


def after_half_of(project, shared_data, name):
    """Scan a file of real failures with no word of its models. Returns its later items, and the bad ones among them."""
    lines = (shared_data / "failures" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    items = store(project, [RecordFactory(input=row["input"], output=row["output"]) for row in rows])
    scan(project)
    later = [(item, row["bad"]) for item, row in zip(items, rows, strict=True) if row["period"] == "after"]
    assert not Episode.objects.filter(detected_item__sequence__lt=later[0][0].sequence)
    return [item for item, _ in later], {item for item, bad in later if bad}


@pytest.mark.parametrize("name", ["declines", "loops"])
def test_an_episodes_cohort_is_the_bad_answers(project, shared_data, name):
    _, bad = after_half_of(project, shared_data, name)

    cohorts = [set(items_of(episode)) for episode in Episode.objects.all()]
    assert max(2 * len(cohort & bad) / (len(cohort) + len(bad)) for cohort in cohorts) >= 0.8


def test_a_model_that_gives_every_item_one_label_is_caught_within_fifty(project, shared_data):
    later, _ = after_half_of(project, shared_data, "one-label")

    assert Episode.objects.get().detected_item in later[:50]
