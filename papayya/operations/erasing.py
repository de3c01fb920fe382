"""Deleting items and signals, or only their values. The caller holds the project's locks."""

from __future__ import annotations

from typing import Any

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from papayya.core import jsontext
from papayya.core.grading import input_of, observe
from papayya.core.record import TOKEN_KINDS
from papayya.ledger import bulk
from papayya.ledger.counts import tallies
from papayya.ledger.models import Finding, Item, ItemRecord, Step
from papayya.ledger.search import index
from papayya.ledger.tagging import erase_tags
from papayya.operations.models import Purge
from recovery.cohorts.forgetting import forget_quotes
from recovery.drift.forgetting import forget_episodes_quotes
from recovery.models import Preview, PreviewMember
from replay.cases.forgetting import forget_case_quotes
from replay.releases.models import Member
from signals.models import Signal

# What stays is listed, so that a key which a sender made up goes too.
_OF_A_RECORD = ("id", "agent", "agent_version", "item_id", "partition_key", "run", "created_at", "duration_ms")
_OF_A_STEP = ("label", "key", "echo", "reused", "retry", "started_at", "duration_ms")
_WITHIN = {
    "error": ("type", "category"),
    "contract": ("expect_fields", "expect_count", "allow_empty"),
    "llm": ("provider", "host", "model", "stop_reason", "wrapper", "unread", *TOKEN_KINDS),
}


def erase_items(job: Purge, keys: list[int]) -> None:
    erase_tags(keys)
    index.erase(keys)
    Finding.objects.filter(item__in=keys).update(reason="")
    quoting = Member.objects.filter(Q(source__in=keys) | Q(redrive__in=keys))
    quoting.filter(~Q(reason=F("redrive__reason")), ~Q(reason="")).update(reason="")
    forget_quotes(job.project, keys)
    forget_case_quotes(job.project, keys)
    forget_episodes_quotes(job.project, keys)
    Member.objects.filter(source__in=keys, symptom__has_key="where").update(symptom=None)
    if job.payloads_only:
        for stored in ItemRecord.objects.filter(item__in=keys).iterator(10):
            columns = ItemRecord.columns_for(jsontext.dumps(facts_alone(stored.load())))
            bulk.update_rows(ItemRecord, [{"item_id": stored.pk} | columns])
        Item.objects.filter(pk__in=keys).update(purged_at=timezone.now(), input_problem="none")
        return
    tallies.forget(keys)
    _leave_previews(keys)
    ItemRecord.objects.filter(item__in=keys).delete()
    Step.objects.filter(item__in=keys).delete()
    Finding.objects.filter(item__in=keys).delete()
    Member.objects.filter(source__in=keys).update(symptom=None)
    items = Item.objects.filter(pk__in=keys)
    released = Exists(Member.objects.filter(source=OuterRef("pk"))) | Exists(
        Member.objects.filter(redrive=OuterRef("pk"))
    )
    nameless = dict.fromkeys(("item_id", "tenant", "outcome", "reason", "model"), "") | {"cost": None, "unpriced": 0}
    items.filter(released).update(state=Item.State.PURGED, purged_at=timezone.now(), input_problem="none", **nameless)
    items.filter(~released).delete()


def erasable_signals(job: Purge) -> QuerySet[Signal]:
    signals = Signal.objects.filter(project=job.project)
    return signals.exclude(reason="", correction="") if job.payloads_only else signals


def erase_signals(job: Purge, keys: list[int]) -> int:
    signals = Signal.objects.filter(pk__in=keys)
    return signals.update(reason="", correction="") if job.payloads_only else signals.delete()[0]


def facts_alone(record: Any) -> dict[str, Any]:
    """A record that grades the same, and holds none of the values."""
    steps, given = [], input_of(record)
    for position, step in enumerate(record["steps"]):
        kept = _only(step, _OF_A_STEP) | {name: _only(step[name], _WITHIN[name]) for name in _WITHIN if name in step}
        if checks := [_only(check, ("name", "reason")) for check in step.get("checks", ()) if check.get("reason")]:
            kept["checks"] = checks
        if "error" not in step:
            kept |= {"observed": observe(record["steps"], position, given), "output_loss": "redacted"}
        steps.append(kept)
    return _only(record, _OF_A_RECORD) | {"input_source": "none", "purged": True, "steps": steps}


def _only(values: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}


def _leave_previews(keys: list[int]) -> None:
    """A released preview keeps its total, which is part of the release's account."""
    members = PreviewMember.objects.filter(item__in=keys)
    for preview, gone in members.filter(preview__release=None).values_list("preview").annotate(Count("pk")):
        Preview.objects.filter(pk=preview).update(total=F("total") - gone)
    members.delete()
