"""Counting a stretch of scanned items into their heartbeats."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from papayya.ledger.models import Item, Project
from recovery.drift.models import Heartbeat
from recovery.drift.silence.rhythm import Rhythm, slot_of

_HISTORY = timedelta(days=7)  # an item that is this old on arrival counts as imported, however it came
_COUNTED = ("first_slot", "counts", "last_item_at", "imported_at", "check_at")


class Beat(NamedTuple):
    at: datetime
    arrived_at: datetime
    origin: str


def count(project: Project, after: int, through: int, large: Mapping[int, Collection[str]]) -> list[Heartbeat]:
    """The heartbeats as those items leave them, unsaved. `large` holds the tenants that get one, by agent."""
    items = Item.objects.filter(project=project, sequence__gt=after, sequence__lte=through, state=Item.State.FINISHED)
    rows = items.exclude(origin=Item.Origin.RELEASE)
    beats: dict[tuple[int, str], list[Beat]] = {}
    for agent, tenant, at, arrived_at, origin in rows.values_list(
        "agent", "tenant", "finished_at", "updated_at", "origin"
    ):
        beat = Beat(min(at or arrived_at, arrived_at), arrived_at, origin)
        for name in {"", tenant}:
            beats.setdefault((agent, name), []).append(beat)
    stored = Heartbeat.objects.filter(agent__in={agent for agent, _ in beats}, tenant__in={name for _, name in beats})
    known = {(heartbeat.agent_id, heartbeat.tenant): heartbeat for heartbeat in stored}
    return [
        _add(known.get((agent, tenant)) or Heartbeat(agent_id=agent, tenant=tenant), found)
        for (agent, tenant), found in beats.items()
        if not tenant or (agent, tenant) in known or tenant in large.get(agent, ())
    ]


def save(heartbeats: list[Heartbeat]) -> None:
    """What a user may have stated meanwhile is left alone."""
    for heartbeat in heartbeats:
        heartbeat.pk = None
    Heartbeat.objects.bulk_create(
        heartbeats, update_conflicts=True, unique_fields=["agent", "tenant"], update_fields=_COUNTED
    )


def _add(heartbeat: Heartbeat, beats: list[Beat]) -> Heartbeat:
    rhythm = Rhythm(heartbeat.first_slot, heartbeat.counts).plus(slot_of(beat.at) for beat in beats)
    heartbeat.first_slot, heartbeat.counts, last = rhythm.first, rhythm.counts, max(beats)
    if heartbeat.last_item_at is None or last.at >= heartbeat.last_item_at:
        imported = last.origin == Item.Origin.IMPORT or last.arrived_at - last.at > _HISTORY
        heartbeat.last_item_at, heartbeat.imported_at = last.at, last.arrived_at if imported else None
    heartbeat.check_at = timezone.now()
    return heartbeat
