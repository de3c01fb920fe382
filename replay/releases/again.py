"""Trying again: a preview of the sources that a release did not put right."""

from __future__ import annotations

from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from papayya.core.messages import Message, term
from papayya.core.text import counted
from papayya.ledger import bulk
from papayya.ledger.models import Item, Project
from recovery.cohorts.previews import save_preview
from recovery.cohorts.selection import Cohort, visible_items
from recovery.models import Preview, PreviewMember
from recovery.standing import attempts, outstanding
from replay.releases.models import Member, Release
from replay.releases.results.delivery import GOOD
from signals.flags import flag_symptoms, flagged

_UNRESOLVED = (Member.Verdict.STILL_NOT_OK, Member.Verdict.NEWLY_BROKEN)
_MOST_HINTS = 10


@transaction.atomic
def preview_again(release: Release, *, actor: str, include_cancelled: bool = True) -> Preview:
    """What the release left outstanding, whether it failed, was flagged since or was cancelled."""
    project = release.project
    flagged_since = Q(redrive__in=release.run.items.filter(flagged(project)))
    verdicts = (*_UNRESOLVED, Member.Verdict.CANCELLED) if include_cancelled else _UNRESOLVED
    members = release.members.filter(Q(verdict__in=verdicts) | flagged_since)
    terms = {"again": str(release), "include_triaged": True}
    preview = save_preview(Cohort(project, _outstanding(project, members), terms, release.preview.symptom), actor=actor)
    # Joined here: until it has statistics of this release, PostgreSQL would take quadratic time.
    own = dict(members.filter(symptom__isnull=False).values_list("source", "symptom"))
    taken = preview.members.filter(item__among=own).values_list("pk", "item")
    bulk.update_rows(PreviewMember, [{"id": pk, "symptom": own[item]} for pk, item in taken])
    carry_symptoms(preview)
    return preview


def cancelled_notes(release: Release) -> list[str]:
    """For a preview that leaves the cancelled items out."""
    if not (left := _outstanding(release.project, release.members.filter(verdict=Member.Verdict.CANCELLED)).count()):
        return []
    said = f"Left out: {counted(left, 'outstanding item')} that the release cancelled. "
    return [Message(said, term("include_cancelled", True), " adds them.")]


def _outstanding(project: Project, members: QuerySet[Member]) -> QuerySet[Item]:
    return visible_items(project).filter(outstanding(project), pk__in=members.values("source"))


def carry_symptoms(preview: Preview, **signal: Any) -> None:
    """Hold each member that was tried before to what that try failed at, however it has been selected now.

    If the re-drive was flagged, its output is the one that must not come again.
    """
    tried = preview.items.filter(Exists(attempts())).values(latest=Subquery(attempts().values("pk")[:1]))
    earlier = Member.objects.filter(redrive__in=tried)
    complaints = Item.objects.filter(flagged(preview.project), pk__in=tried)
    flags = flag_symptoms(preview.project, list(complaints.values_list("pk", flat=True)))
    earlier = earlier.filter(~Q(verdict__in=GOOD) | Q(redrive__in=complaints))
    columns = ("source", "redrive", "symptom", "release__preview__symptom")
    failed_at = {
        source: (own or shared or {}, flags.get(redrive, {}))
        for source, redrive, own, shared in earlier.values_list(*columns).iterator()
        if own or shared or redrive in flags
    }
    rows = []
    for pk, item, own in preview.members.filter(item__among=failed_at).values_list("pk", "item", "symptom").iterator():
        (before, flag), now = failed_at[item], own or preview.symptom or {}
        symptom = {**before, **now, **flag}
        if "signs" in before and "signs" in now:
            symptom["signs"] = now["signs"] + [sign for sign in before["signs"] if sign not in now["signs"]]
        if symptom.get("corrected_output") == symptom.get("flagged_output"):  # an earlier correction, since refused
            symptom.pop("corrected_output", None)
        if symptom != now:
            rows.append({"id": pk, "symptom": symptom})
    bulk.update_rows(PreviewMember, rows)


def hints(preview: Preview) -> list[str]:
    """How to reach the sources of the re-drives in `preview`, release by release."""
    redrives = preview.items.filter(origin=Item.Origin.RELEASE, state=Item.State.FINISHED)
    taken = Q(verdict__in=_UNRESOLVED) | Q(redrive__in=redrives.filter(flagged(preview.project)))
    later = Member.objects.filter(source=OuterRef("source"), release__gt=OuterRef("release"), verdict__in=GOOD)
    members = Member.objects.filter(~Exists(later), redrive__in=redrives)
    groups = members.order_by("release").values_list("release", "release__uuid")
    rows = list(groups.annotate(total=Count("pk"), ready=Count("pk", filter=taken)))
    notes = []
    for _, release, total, ready in rows[:_MOST_HINTS]:
        command = f"papayya release --again {release} --latest"
        if ready:
            notes.append(f"To try the sources of {counted(ready, 're-drive')} again: {command}")
        if total > ready:
            notes.append(
                f"Release {release} did not judge {counted(total - ready, 're-drive')} here to be bad. "
                f"To try the sources again, first flag each re-drive with `papayya flag ID`, then: {command}"
            )
    if len(rows) > _MOST_HINTS:
        notes.append(
            f"These are the first {_MOST_HINTS} of {len(rows):,} releases. `papayya releases list` has them all."
        )
    return notes
