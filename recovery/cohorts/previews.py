"""Saving a cohort's membership."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet, Value
from django.dispatch import Signal
from django.utils import timezone

from papayya.core.text import counted
from papayya.core.times import iso
from papayya.ledger import audit, bulk
from papayya.ledger.models import Item
from recovery.cohorts.selection import Cohort, explain
from recovery.models import Preview, PreviewMember
from signals.flags import flag_symptoms, flagged

preview_saved = Signal()  # with `preview`, inside the transaction that saves its members

KEPT = timedelta(days=30)
_SAVING = timedelta(minutes=1)  # at most, from reading a preview's terms to creating its row


def save_preview(cohort: Cohort, *, actor: str) -> Preview:
    """A preview that nothing narrows is returned as it is, so that it is released at most once."""
    parent = cohort.preview
    if parent and set(cohort.terms) == {"preview"}:
        return parent
    unsearchable = cohort.unsearchable_count
    selected = _selected(cohort)
    with transaction.atomic():
        preview = Preview.objects.create(
            project=cohort.project,
            terms=(parent.terms if parent else {}) | cohort.terms,
            symptom=cohort.symptom,
            unsearchable=unsearchable,
            expires_at=timezone.now() + KEPT,
        )
        if parent:
            members = parent.members.filter(item__in=selected).values_list(Value(preview.pk), "item", "symptom")
            preview.total = bulk.insert_selected(PreviewMember, ("preview_id", "item_id", "symptom"), members)
        else:
            items = selected.values_list(Value(preview.pk), "pk")
            preview.total = bulk.insert_selected(PreviewMember, ("preview_id", "item_id"), items)
        preview.save(update_fields=["total"])
        for among, symptom in cohort.parts:
            preview.members.filter(item__in=preview.items.filter(among)).update(symptom=symptom)
        if cohort.terms.get("flagged"):
            carry_flags(preview, preview.items)
        elif not parent and (
            "where" in cohort.terms or cohort.terms.get("outcome") in ("any", "ok")
        ):  # these would otherwise pass as "still ok"
            carry_flags(preview, preview.items.filter(flagged(cohort.project), outcome=Item.Outcome.OK))
        preview_saved.send(Preview, preview=preview)
        audit.note(cohort.project, actor, "preview.save", preview, total=preview.total)
    preview.notes = explain(cohort, preview.total)
    # A note that names a term or a time is stored as its parts, so that each surface can still word it.
    Preview.objects.filter(pk=preview.pk).update(notes=[getattr(note, "parts", note) for note in preview.notes])
    return preview


def note_pull(preview: Preview, *, actor: str) -> None:
    """Someone has asked for its fixtures."""
    case = {"case": preview.terms["case"]} if "case" in preview.terms else {}
    audit.note(preview.project, actor, "preview.pull", preview, items=preview.total, **case)


def _selected(cohort: Cohort) -> QuerySet[Item]:
    """On SQLite the search is done now, since it may be slow and no one else can write during a transaction."""
    if connection.vendor != "sqlite":
        return cohort.items
    keys = list(cohort.items.values_list("pk", flat=True))
    return Item.objects.filter(pk__among=keys).exclude(state=Item.State.PURGED)


def reuse_preview(cohort: Cohort, *, actor: str) -> Preview:
    """The latest preview of a probe or an episode, so that a release holds nothing unseen. Else a new one."""
    latest = _latest(cohort)
    if latest is None:
        return save_preview(cohort, actor=actor)
    if latest.terms == cohort.terms and latest.expires_at:  # one that was released cannot be released again
        preview = latest
    else:
        terms = cohort.terms | {"preview": str(latest)}
        preview = save_preview(replace(cohort, terms=terms, preview=latest), actor=actor)
    note = f"This takes the preview that was saved at {iso(latest.created_at.replace(microsecond=0))}."
    if joined := cohort.items.filter(~Exists(latest.members.filter(item=OuterRef("pk")))).count():
        note += f" Left out: {counted(joined, 'item')} that joined since. Pull again to take them in."
    preview.notes = [*preview.notes, note]  # not saved: it is true only now
    return preview


def _latest(cohort: Cohort) -> Preview | None:
    """Of those that were narrowed no further than `cohort` is."""
    terms = cohort.terms
    for frozen in terms.keys() & {"probe", "drift_episode"}:
        saved = Preview.objects.filter(project=cohort.project, **{f"terms__{frozen}": terms[frozen]})
        for preview in saved.exclude(expires_at__lt=timezone.now()).order_by("-pk").iterator():
            if _covers(preview, terms):
                return preview
    return None


def _covers(preview: Preview, terms: dict[str, Any]) -> bool:
    """A span such as `24h` resolves later each time it is given, so `until` may have moved on by the preview's age."""
    saved = dict(preview.terms)
    leeway = timezone.now() - preview.created_at + _SAVING
    if (since := saved.pop("since", None)) and not ("since" in terms and _gap(since, terms["since"]) >= timedelta()):
        return False
    if (until := saved.pop("until", None)) and not ("until" in terms and _gap(until, terms["until"]) <= leeway):
        return False
    return saved.get("include_triaged") == terms.get("include_triaged") and saved.items() <= terms.items()


def _gap(start: str, end: str) -> timedelta:
    return datetime.fromisoformat(end) - datetime.fromisoformat(start)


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
