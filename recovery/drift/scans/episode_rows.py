"""Turning the detector's live episode into an `Episode` row."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper
from django.utils import timezone

from papayya.ledger import audit
from papayya.ledger.models import Item, Project
from recovery.drift import alerts
from recovery.drift.detector.live_episodes import LiveEpisode
from recovery.drift.detector.watchers import POOLED
from recovery.drift.models import Episode
from recovery.drift.selecting import crossed, items_of, judged_items

_RATED = 5_000
_SCANNED_COLUMNS = (
    *("thresholds", "outside", "first_sequence", "last_sequence", "tenants", "more_tenants", "count"),
    *("rate_before", "rate_after", "changes", "first_item", "onset_at", "closed_at"),
)


def row_of(project: Project, agent: int, live: LiveEpisode, after: int, through: int) -> Episode:
    """The episode as it stands once the items up to `through` are scanned. This reads, and saves nothing."""
    names: Any = {"project": project, "agent_id": agent, "label": live.label, "number": live.number}
    episode = Episode.objects.filter(**names).first() or Episode(**names)
    selection = (episode.first_sequence, episode.thresholds, episode.outside)
    if episode.pk is None:
        episode.detected_item_id, episode.detected_at = _item(project, live.detected)
    if episode.first_sequence != live.first:
        episode.first_item_id, episode.onset_at = _item(project, live.first)
    if live.last is not None:
        episode.closed_at = _item(project, live.last)[1]
    episode.first_sequence, episode.last_sequence = live.first, live.last
    episode.thresholds = [
        {"tenant": None if scope == POOLED else scope, "condition": condition, "normal_share": rate}
        | ({} if label == live.label else {"label": label})
        for label, part in live.parts.items()
        for family in part.recoveries
        for scope, frozen in part.scopes.items()
        if family in frozen
        for condition, rate, _ in [frozen[family]]
    ]
    episode.outside, episode.changes = live.outside, live.changes
    episode.tenants, episode.more_tenants = sorted(live.tenants), live.more_tenants
    episode.rate_before = episode.thresholds[0]["normal_share"]
    episode.rate_after = _share(episode, live.moved_until) or episode.rate_after
    scanned = items_of(episode).filter(sequence__lte=through)
    if selection == (episode.first_sequence, episode.thresholds, episode.outside) and not episode.checks:
        episode.count += scanned.filter(sequence__gt=after).count()
    else:
        episode.count = scanned.count()
    return episode


def record(episode: Episode) -> tuple[bool, bool]:
    """Save a row from `row_of`, with its alerts. Returns whether that opened the episode, and whether it closed it."""
    opened, closed = episode.pk is None, episode.last_sequence is not None
    named = [pk for pk in (episode.first_item_id, episode.detected_item_id) if pk]
    kept = set(Item.objects.filter(pk__in=named).values_list("pk", flat=True))  # a purge may have come between
    episode.first_item_id = episode.first_item_id if episode.first_item_id in kept else None
    episode.detected_item_id = episode.detected_item_id if episode.detected_item_id in kept else None
    # Not `state`: an operator may just have acknowledged it.
    episode.save(update_fields=None if opened else _SCANNED_COLUMNS)
    if opened:
        audit.note(episode.project, audit.SYSTEM, "episode.open", episode)
        alerts.opened(episode)
    if closed:
        episode.state = Episode.State.CLOSED
        episode.save(update_fields=["state"])
        audit.note(episode.project, audit.SYSTEM, "episode.close", episode)
        alerts.closed(episode)
    return opened, closed


def _share(episode: Episode, until: int) -> float:
    """Of its tenants' latest items from the onset to `until`, the share that it selects."""
    items = judged_items(episode).filter(sequence__range=(episode.first_sequence, until))
    if not episode.more_tenants:
        items = items.filter(tenant__in=episode.tenants)
    marked = items.annotate(hit=ExpressionWrapper(crossed(episode), BooleanField())).order_by("-sequence")
    hits = list(marked.values_list("hit", flat=True)[:_RATED])
    return round(sum(map(bool, hits)) / max(1, len(hits)), 6)


def _item(project: Project, sequence: int) -> tuple[int | None, datetime]:
    found = Item.objects.filter(project=project, sequence=sequence).values_list("pk", "created_at").first()
    return found or (None, timezone.now())
