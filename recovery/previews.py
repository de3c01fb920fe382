"""Saving a cohort's membership."""

from __future__ import annotations

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet, Value
from django.utils import timezone

from papayya.ledger import audit, bulk
from papayya.ledger.models import Item
from recovery.cohorts import Cohort, explain
from recovery.models import Preview, PreviewMember
from signals.flags import flag_symptoms, flagged

KEPT = timedelta(days=30)


def save_preview(cohort: Cohort, *, actor: str) -> Preview:
    """A preview that nothing narrows is returned as it is, so that it is released at most once."""
    parent = cohort.preview
    if parent and set(cohort.terms) == {"preview"}:
        return parent
    with transaction.atomic():
        preview = Preview.objects.create(
            project=cohort.project,
            terms=(parent.terms if parent else {}) | cohort.terms,
            symptom=cohort.symptom,
            expires_at=timezone.now() + KEPT,
        )
        if parent:
            members = parent.members.filter(item__in=cohort.items).values_list(Value(preview.pk), "item", "symptom")
            preview.total = bulk.insert_selected(PreviewMember, ("preview_id", "item_id", "symptom"), members)
        else:
            items = cohort.items.values_list(Value(preview.pk), "pk")
            preview.total = bulk.insert_selected(PreviewMember, ("preview_id", "item_id"), items)
        preview.save(update_fields=["total"])
        if cohort.terms.get("flagged"):
            carry_flags(preview, preview.items)
        elif not parent and cohort.terms.get("outcome") in ("any", "ok"):  # these would otherwise pass as "still ok"
            carry_flags(preview, preview.items.filter(flagged(cohort.project), outcome=Item.Outcome.OK))
        audit.note(cohort.project, actor, "preview.save", preview, total=preview.total)
    preview.notes = explain(cohort, preview.total)
    preview.save(update_fields=["notes"])
    return preview


def carry_flags(preview: Preview, items: QuerySet[Item]) -> None:
    """Add its flag to the symptom of each flagged member among `items`."""
    members = list(preview.members.filter(item__in=items).values_list("pk", "item", "symptom"))
    flags = flag_symptoms(preview.project, [item for _, item, _ in members])
    rows = [
        {"id": pk, "symptom": {**(symptom or preview.symptom or {}), **flags[item]}}
        for pk, item, symptom in members
        if item in flags
    ]
    bulk.update_rows(PreviewMember, rows)
