from dataclasses import dataclass

import pytest

from papayya.core import values
from recovery.probes.search import search_like
from recovery.triage.actions import feed
from replay.releases import again
from replay.releases.admission.options import Options
from replay.releases.admission.planning import Plan
from replay.releases.again import preview_again
from replay.releases.controls import review
from signals.recording import record_signal
from tests.factories import make_item
from tests.replay.releases.support import EMPTY, GOOD, bad_items, deploy, execute, preview_of, start

BETTER = {"output": {"summary": "Better."}}


@pytest.mark.parametrize(
    ("result", "verdict"), [(GOOD, "still_not_ok"), (BETTER, "recovered"), ({"output": "Other."}, "needs_review")]
)
def test_again_takes_the_original_of_a_redrive_that_was_flagged_since(project, result, verdict):
    deploy(project)
    complained, _content = bad_items(project, 2)
    first = start(project)
    execute(GOOD)
    signal = {"item_id": complained.item_id, "agent": "summarizer", "partition_key": complained.tenant or None}
    record_signal(project, signal | {"verdict": "corrected", "corrected_output": BETTER["output"]}, actor="tests")

    second = start(project, preview_again(first, actor="tests"))
    execute(result)

    assert list(second.members.values_list("source", "verdict")) == [(complained.pk, verdict)]


def hints_for(redrive):
    preview = preview_of(redrive.project, **search_like(redrive, actor="tests").proposals[0].selection)
    return [note for note in Plan.of(preview, Options(latest=True)).describe()["notes"] if "releas" in note]


def test_again_is_offered_only_for_the_redrives_that_it_would_take(project):
    deploy(project)
    bad_items(project, 3)
    release = start(project)
    execute({"output": {"summary": ""}})
    redrive, command = release.run.items.first(), f"papayya release --again {release} --latest"

    [hint] = hints_for(redrive)
    assert ("3 re-drives" in hint, "first flag" in hint, preview_again(release, actor="tests").total) == (True, True, 0)

    record_signal(project, {"item": redrive}, actor="tests")
    offer, hint = hints_for(redrive)
    assert (offer, "2 re-drives" in hint) == (f"To try the sources of 1 re-drive again: {command}", True)
    assert preview_again(release, actor="tests").total == 1


def test_a_cut_list_of_earlier_releases_says_its_total(project, monkeypatch):
    monkeypatch.setattr(again, "_MOST_HINTS", 2)
    deploy(project)
    for _ in range(3):
        [item] = bad_items(project, 1)
        release = start(project, preview_of(project, ids=[item.item_id]))
        execute(EMPTY)

    *offers, cut = hints_for(release.run.items.get())
    assert (len(offers), "first 2 of 3 releases" in cut) == (2, True)


@dataclass
class Summary:
    summary: str


def flagged_release(project, result, **signal):
    deploy(project)
    source = make_item(project, output={"summary": "Wrong."})
    record_signal(project, {"item": source, **signal}, actor="tests")
    release = start(project, preview_of(project, agent="summarizer", flagged=True, outcome="any"))
    execute(result)
    return source, release


def test_a_typed_output_meets_its_correction(project):
    typed = {"output": values.encode(Summary("Right."))[0]}

    _, release = flagged_release(project, typed, verdict="corrected", corrected_output={"summary": "Right."})

    assert release.members.get().verdict == "recovered"


@pytest.mark.parametrize("summary", ["Wrong.", "Other."], ids=["unchanged", "rejected"])
def test_an_item_that_is_still_wrong_though_graded_ok_stays_in_triage(project, summary):
    source, release = flagged_release(project, {"output": {"summary": summary}})

    review(release, release.members.all(), accept=False, actor="tests")

    assert release.members.get().verdict == "still_not_ok"
    assert list(feed(project, {})) == [source]


def test_of_a_probes_items_that_are_still_hollow_only_the_flagged_one_returns_to_triage(project):
    deploy(project)
    hollow = {"output": {"summary": ""}}
    complained, _quiet = (make_item(project, **hollow) for _ in range(2))
    record_signal(project, {"item": complained}, actor="tests")
    start(project, preview_of(project, **search_like(complained, actor="tests").proposals[0].selection))

    execute(hollow)

    assert list(project.items.filter(origin="sdk", triage="")) == [complained]
