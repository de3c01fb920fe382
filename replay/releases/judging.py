"""Giving each re-drive its verdict, in the transaction that records its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from django.dispatch import Signal

from papayya.core import jsontext
from papayya.core.diffing import changed_paths
from papayya.core.grading import FAILED, OK
from papayya.core.record import Record
from papayya.core.text import clip
from papayya.core.verdicts import FIXED, IN_A_RELEASE, NO_VERDICT, STILL_OK, edited_checks, is_as_corrected, judge
from papayya.ledger import bulk
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import Item, ItemRecord, Project
from papayya.ledger.recording.derived import Entry
from replay.releases import doubting, reuse
from replay.releases.models import Member, Release
from replay.releases.steering import return_to_triage, steer
from signals.flags import flagged_among

# Sent inside the transaction, with `release` and `sources`: the keys of the items that have just recovered.
sources_recovered = Signal()
_MOST_SPENT = 2**62
_READ = ("release", "source", "redrive", "symptom", "before_outcome", "verdict")  # of a member


def judge_finished(project: Project, entries: Sequence[Entry], **signal: Any) -> None:
    finished = {entry.pk: entry for entry in entries}
    by_release: dict[int, dict[int, Member]] = {}
    for member in Member.objects.filter(redrive__among=finished).only(*_READ):
        if member.verdict == Member.Verdict.PENDING:  # in the query, that would draw the planner to all that are
            by_release.setdefault(member.release_id, {})[member.redrive_id] = member
    for key, members in sorted(by_release.items()):
        release = Release.objects.select_related("preview").select_for_update(no_key=True, of=["self"]).get(pk=key)
        release.project = project
        _judge(release, [(members[pk], entry) for pk, entry in finished.items() if pk in members])


def mark_replayed(sources: list[int]) -> None:
    """A source that was reopened while a release had it leaves the triage feed again."""
    Item.objects.filter(pk__among=sources, triage=Item.Triage.OPEN).update(triage=Item.Triage.REPLAYED)


def _judge(release: Release, pairs: list[tuple[Member, Entry]]) -> None:
    sources = [member.source_id for member, _ in pairs]
    originals = {stored.pk: stored.load() for stored in ItemRecord.objects.filter(item__among=sources)}
    rows, recovered, unseen, streak = [], [], [], 0
    pricer = Pricer(release.project) if release.reuse_recorded else None
    judged = _verdicts(release, pairs, originals)
    for member, entry in pairs:
        (verdict, reason), original = judged[member.pk], originals.get(member.source_id)
        rows.append(
            {
                "id": member.pk,
                "verdict": verdict,
                "reason": clip(reason),
                "after_outcome": entry.grade.outcome,
                "after_cost": entry.cost,
                "after_unpriced": entry.unpriced,
                "changes": jsontext.dumps(changed_paths(original, entry.record)) if original else "",
            }
            | (reuse.savings(entry.record, pricer) if pricer else {})
        )
        if verdict == Member.Verdict.RECOVERED:
            recovered.append(member.source_id)
        elif verdict == Member.Verdict.STILL_NOT_OK and entry.grade.ok:
            unseen.append(member)
        failed = entry.grade.outcome == FAILED
        release.failed += failed
        release.failure_streak = release.failure_streak + 1 if failed else 0
        streak = max(streak, release.failure_streak)
        release.spent = min(release.spent + (entry.cost or 0), _MOST_SPENT)
    bulk.update_rows(Member, rows)
    # An earlier attempt that is still in the triage feed has now been answered by this one.
    earlier = Item.objects.filter(replayed_from__among=sources, state=Item.State.FINISHED, triage=Item.Triage.OPEN)
    earlier.exclude(run=release.run_id).update(triage=Item.Triage.REPLAYED)
    if unseen:  # a re-drive that is graded ok is not in the triage feed, so its source stands there for it
        flags = flagged_among(release.project, [member.source_id for member in unseen])
        in_feed = [member.pk for member in unseen if member.before_outcome != OK or member.source_id in flags]
        return_to_triage(Member.objects.filter(pk__among=in_feed))
    if recovered:
        mark_replayed(recovered)
        sources_recovered.send(Release, release=release, sources=recovered)
    release.done += len(pairs)
    release.in_flight -= len(pairs)
    if not release.pending:
        doubting.forget(release)
    steer(release, streak=streak, unpriced=any(entry.unpriced for _, entry in pairs))


def _verdicts(
    release: Release, pairs: list[tuple[Member, Entry]], originals: dict[int, Record]
) -> dict[int, tuple[str, str]]:
    """Each member's verdict and its reason."""
    found, examined = dict[int, tuple[str, str]](), {}
    for member, entry in pairs:
        symptom, original = member.symptom or release.preview.symptom, originals.get(member.source_id)
        verdict, reason = judge(member.before_outcome, symptom, entry.record, entry.grade, original, cost=entry.cost)
        edits = [
            f'the check "{name}" has been edited since it selected the item'
            for name in edited_checks(symptom, entry.record)
        ]
        found[member.pk] = verdict, "; ".join(filter(None, (reason, *edits)))
        if verdict in (FIXED, STILL_OK) and not is_as_corrected(symptom, entry.record):
            examined[member.pk] = doubting.examined(release, entry, original)
    for pk, doubt in doubting.doubts(release, examined).items():
        found[pk] = (NO_VERDICT, doubt) if release.doubts else (found[pk][0], f"warning: {doubt}")
    return {pk: (IN_A_RELEASE.get(verdict, verdict), reason) for pk, (verdict, reason) in found.items()}
