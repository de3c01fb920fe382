"""Trying again: a preview of the originals that a release did not put right."""

from __future__ import annotations

from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery

from recovery.cohorts import Cohort, visible_items
from recovery.models import Preview
from recovery.previews import save_preview
from replay.releases.models import Member, Release

_UNRESOLVED = (Member.Verdict.STILL_NOT_OK, Member.Verdict.NEWLY_BROKEN)
_GOOD = (Member.Verdict.RECOVERED, Member.Verdict.STILL_OK)


@transaction.atomic
def preview_again(release: Release, *, actor: str) -> Preview:
    """An original that a later release has put right is left out."""
    later = Member.objects.filter(source=OuterRef("source"), release__gt=release.pk, verdict__in=_GOOD)
    members = release.members.filter(~Exists(later), verdict__in=_UNRESOLVED)
    items = visible_items(release.project).filter(pk__in=members.values("source"))
    terms = {"again": str(release), "include_triaged": True}
    preview = save_preview(Cohort(release.project, items, terms, release.preview.symptom), actor=actor)
    preview.members.update(symptom=Subquery(release.members.filter(source=OuterRef("item")).values("symptom")))
    return preview
