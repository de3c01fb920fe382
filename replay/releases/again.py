"""Trying again: a preview of the sources that a release did not put right."""

from __future__ import annotations

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery

from papayya.core.text import counted
from papayya.ledger import bulk
from papayya.ledger.models import Item
from recovery.cohorts.previews import save_preview
from recovery.cohorts.selection import Cohort, visible_items
from recovery.models import Preview, PreviewMember
from replay.releases.models import Member, Release
from replay.releases.results.delivery import GOOD
from signals.flags import flag_symptoms, flagged

_UNRESOLVED = (Member.Verdict.STILL_NOT_OK, Member.Verdict.NEWLY_BROKEN)
_MOST_HINTS = 10


@transaction.atomic
def preview_again(release: Release, *, actor: str) -> Preview:
    flagged_since = Q(redrive__in=release.run.items.filter(flagged(release.project)))
    members = _not_put_right(release.members.all()).filter(Q(verdict__in=_UNRESOLVED) | flagged_since)
    items = visible_items(release.project).filter(pk__in=members.values("source"))
    terms = {"again": str(release), "include_triaged": True}
    preview = save_preview(Cohort(release.project, items, terms, release.preview.symptom), actor=actor)
    preview.members.update(symptom=Subquery(release.members.filter(source=OuterRef("item")).values("symptom")))
    _carry_flags(preview, members.filter(flagged_since))
    return preview


def hints(preview: Preview) -> list[str]:
    """How to reach the sources of the re-drives in `preview`, release by release."""
    redrives = preview.items.filter(origin=Item.Origin.RELEASE, state=Item.State.FINISHED)
    taken = Q(verdict__in=_UNRESOLVED) | Q(redrive__in=redrives.filter(flagged(preview.project)))
    members = _not_put_right(Member.objects.filter(redrive__in=redrives))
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


def _not_put_right(members: QuerySet[Member]) -> QuerySet[Member]:
    """Without those whose source a later release has put right."""
    later = Member.objects.filter(source=OuterRef("source"), release__gt=OuterRef("release"), verdict__in=GOOD)
    return members.filter(~Exists(later))


def _carry_flags(preview: Preview, members: QuerySet[Member]) -> None:
    """The flag is on the re-drive, so its output is the one that must not come again."""
    redrives = dict(members.values_list("source", "redrive"))
    flags = flag_symptoms(preview.project, list(redrives.values()))
    rows = []
    for member in preview.members.filter(item__in=members.values("source")):
        flag = flags.get(redrives[member.item_id], {})
        symptom = {**(member.symptom or preview.symptom or {}), **flag}
        if symptom.get("corrected_output") == symptom.get("flagged_output"):  # an earlier correction, since refused
            symptom.pop("corrected_output", None)
        rows.append({"id": member.pk, "symptom": symptom})
    bulk.update_rows(PreviewMember, rows)
