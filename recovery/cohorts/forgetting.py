"""An expression may quote an item, so it is erased once no item that it selected still holds its values."""

from __future__ import annotations

from django.db.models import Exists, OuterRef, Q

from papayya.ledger.models import Project
from recovery.models import Preview, PreviewMember, Probe

ERASED = "an expression that was purged"


def forget_quotes(project: Project, keys: list[int]) -> None:
    """Call it before the items' values go."""
    Probe.objects.filter(example__in=keys).exclude(where="").delete()
    members = PreviewMember.objects.filter(preview=OuterRef("pk"))
    left = members.filter(item__purged_at=None).exclude(item__in=keys)
    quoting = Q(terms__has_key="where") | Q(symptom__has_key="where")
    previews = list(project.previews.filter(quoting, Exists(members.filter(item__in=keys)), ~Exists(left)))
    for preview in previews:
        preview.terms |= {"where": ERASED} if "where" in preview.terms else {}
        preview.symptom, preview.notes = None, []
    Preview.objects.bulk_update(previews, ["terms", "symptom", "notes"])
    PreviewMember.objects.filter(item__in=keys, symptom__has_key="where").update(symptom=None)
