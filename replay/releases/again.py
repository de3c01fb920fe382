"""Trying again: a preview of the originals that a release did not put right."""

from __future__ import annotations

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from papayya.ledger import bulk
from recovery.cohorts import Cohort, visible_items
from recovery.models import Preview, PreviewMember
from recovery.previews import save_preview
from replay.releases.models import Member, Release
from signals.flags import flag_symptoms, flagged

_UNRESOLVED = (Member.Verdict.STILL_NOT_OK, Member.Verdict.NEWLY_BROKEN)
_GOOD = (Member.Verdict.RECOVERED, Member.Verdict.STILL_OK)


@transaction.atomic
def preview_again(release: Release, *, actor: str) -> Preview:
    """An original that a later release has put right is left out."""
    later = Member.objects.filter(source=OuterRef("source"), release__gt=release.pk, verdict__in=_GOOD)
    flagged_since = Q(redrive__in=release.run.items.filter(flagged(release.project)))
    members = release.members.filter(~Exists(later), Q(verdict__in=_UNRESOLVED) | flagged_since)
    items = visible_items(release.project).filter(pk__in=members.values("source"))
    terms = {"again": str(release), "include_triaged": True}
    preview = save_preview(Cohort(release.project, items, terms, release.preview.symptom), actor=actor)
    preview.members.update(symptom=Subquery(release.members.filter(source=OuterRef("item")).values("symptom")))
    _carry_flags(preview, members.filter(flagged_since))
    return preview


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
