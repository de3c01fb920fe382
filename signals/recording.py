"""Storing signals. The SDK, `papayya flag`, the API and the admin all come through here."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django import dispatch
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.feedback import clean_signal
from papayya.core.text import clip, counted, suggestion
from papayya.ledger import audit
from papayya.ledger.lookup import find_item
from papayya.ledger.models import Agent, Item, Project
from signals.models import FLAGS, Signal
from signals.naming import named, with_items

items_flagged = dispatch.Signal()  # with `project`, the items' `keys` and `actor`, in the transaction that stores flags

_AS_SENT = ("item_id", "agent", "external_id", "verdict", "source", "reason", "correction")


@dataclass
class Recorded:
    signal: Signal
    item: Item | None  # the one that it names now
    created: bool  # False when its external_id was known; `signal` is then the first one
    clashed: bool = False  # and that one says something else
    note: str = ""  # why it names none, or why it was not stored


def record_signal(project: Project, sent: Any, *, actor: str) -> Recorded:
    """`sent` is the API's body. Its `item` may also be an `Item`."""
    [result] = record_signals(project, [sent], actor=actor)
    if isinstance(result, Refused):
        raise result
    return result


def record_signals(project: Project, batch: Sequence[Any], *, actor: str) -> list[Recorded | Refused]:
    """One result a signal, in order. A refused signal costs no other."""
    if len(batch) > limits.BATCH_ITEMS:
        message = f"The batch has {len(batch):,} signals. Send at most {limits.BATCH_ITEMS:,} at a time."
        raise Refused(message, code="too_large", status=413)
    read: list[Signal | Refused] = []
    for sent in batch:
        try:
            read.append(_read(project, sent))
        except Refused as error:
            read.append(error)
    signals = [signal for signal in read if isinstance(signal, Signal)]
    _pin_our_ids(project, signals)
    kept = _store(project, signals, actor)
    with_items(kept)
    results = iter([_result(signal, stored) for signal, stored in zip(signals, kept, strict=True)])
    return [each if isinstance(each, Refused) else next(results) for each in read]


@transaction.atomic
def withdraw_signals(project: Project, signals: QuerySet[Signal], *, actor: str) -> int:
    """Returns how many of them had not been withdrawn before."""
    standing = Signal.objects.filter(project=project, pk__in=signals.values("pk"), withdrawn_at=None)
    first = standing.values_list("uuid", flat=True).first()
    if count := standing.update(withdrawn_at=timezone.now()):
        audit.note(project, actor, "signal.withdraw", first if count == 1 else counted(count, "signal"), count=count)
    return count


def _read(project: Project, sent: Any) -> Signal:
    item = sent.get("item") if isinstance(sent, Mapping) else None
    said = clean_signal({**sent, "item": str(item.uuid)} if isinstance(item, Item) else sent)
    same = {name: getattr(said, name) for name in _AS_SENT}
    signal = Signal(project=project, tenant=said.partition_key, occurred_at=said.occurred_at or timezone.now(), **same)
    if said.item:
        _pin(signal, find_item(project, said.item))
    elif len(said.item_id) in (32, 36):
        with contextlib.suppress(ValueError):
            signal.item_uuid = uuid.UUID(said.item_id)
    return signal


def _pin(signal: Signal, item: Item) -> None:
    signal.pinned, signal.item_uuid = item, None
    signal.agent, signal.item_id, signal.tenant = item.agent.name, item.item_id, item.tenant


def _pin_our_ids(project: Project, signals: list[Signal]) -> None:
    ids = [signal.item_uuid for signal in signals if signal.item_uuid]
    items = {item.uuid: item for item in Item.objects.filter(project=project, uuid__in=ids).select_related("agent")}
    for signal in signals:
        if signal.item_uuid and (item := items.get(signal.item_uuid)) and item.item_id != signal.item_id:
            _pin(signal, item)


@transaction.atomic
def _store(project: Project, signals: list[Signal], actor: str) -> list[Signal]:
    """For each signal, its row: its own, or the first that had its external_id."""
    for signal in signals:
        signal.created_by = clip(actor, 200)
    # In one order, so that two overlapping batches cannot deadlock.
    Signal.objects.bulk_create(sorted(signals, key=lambda signal: signal.external_id), ignore_conflicts=True)
    new = Signal.objects.in_bulk([signal.uuid for signal in signals], field_name="uuid")
    repeated = [signal.external_id for signal in signals if signal.uuid not in new]
    earlier = Signal.objects.filter(project=project, external_id__in=repeated).exclude(external_id="")
    first = {signal.external_id: signal for signal in earlier}
    if new:
        subject = next(iter(new)) if len(new) == 1 else counted(len(new), "signal")
        audit.note(project, actor, "signal.record", subject, count=len(new))
        flags = named(Signal.objects.filter(uuid__in=list(new), verdict__in=FLAGS))
        if keys := [key for key in flags.values_list("named", flat=True) if key]:
            items_flagged.send(Signal, project=project, keys=keys, actor=actor)
    return [new.get(signal.uuid) or first[signal.external_id] for signal in signals]


def _result(sent: Signal, stored: Signal) -> Recorded:
    item: Item | None = stored.item  # type: ignore[attr-defined]
    result = Recorded(stored, item, sent.uuid == stored.uuid)
    same_item = (sent.item_id, sent.tenant) == (stored.item_id, stored.tenant) or (item and sent.pinned == item)
    if not same_item or sent.verdict != stored.verdict:
        result.clashed = True
        result.note = (
            f'The external_id "{sent.external_id}" is that of another signal ({stored}), so this one was not stored. '
            "Give each judgement an external_id of its own."
        )
    elif item is None:
        result.note = why_unmatched(stored)
    return result


def why_unmatched(signal: Signal) -> str:
    agents = Agent.objects.filter(project=signal.project_id)
    chosen = agents.filter(name=signal.agent) if signal.agent else agents
    tenants = set(Item.objects.filter(item_id=signal.item_id, agent__in=chosen).values_list("tenant", flat=True)[:50])
    if signal.tenant in tenants:
        return f'"{signal.item_id}" has not finished. The signal will name it when it has.'
    if tenants and not signal.tenant:
        return (
            f'"{signal.item_id}" exists only under a partition_key (tenant), and a signal without one names only items '
            "without one. Send it again with the partition_key."
        )
    if tenants:
        return f'No "{signal.item_id}" has the partition_key (tenant) "{signal.tenant}" yet, though another one exists.'
    hint = suggestion(signal.agent, agents.values_list("name", flat=True)[:1000]) if not chosen.exists() else ""
    unknown = f' No agent is named "{signal.agent}".{hint}' if hint else ""
    return f'No item is named "{signal.item_id}" yet. The signal will name it as soon as it is recorded.{unknown}'
