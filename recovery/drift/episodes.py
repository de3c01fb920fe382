"""Finding an episode, and what an operator can do to it."""

from __future__ import annotations

import uuid
from collections.abc import Sequence

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.text import clip, suggestion
from papayya.ledger import audit
from papayya.ledger.lookup import find_by_prefix
from papayya.ledger.models import Project
from recovery.drift import alerts
from recovery.drift.detector import limits
from recovery.drift.models import Cursor, Episode
from recovery.drift.scans import episode_rows
from recovery.drift.scans.store import Store
from recovery.drift.selecting import items_of, parts_of, symptom_of

__all__ = ["accept", "acknowledge", "find_episode", "items_of", "parts_of", "symptom_of"]


def find_episode(project: Project, reference: uuid.UUID | str) -> Episode:
    """By its id, or a unique prefix of that."""
    episodes = Episode.objects.filter(project=project).select_related("agent", "project")
    return find_by_prefix(episodes, str(reference), "drift episode", "papayya drift list")


@transaction.atomic
def acknowledge(episode: Episode, *, actor: str) -> Episode:
    """Say that someone is on it. It goes on collecting items, and closes by itself."""
    if Episode.objects.filter(pk=episode.pk, state=Episode.State.OPEN).update(state=Episode.State.ACKNOWLEDGED):
        audit.note(episode.project, actor, "episode.acknowledge", episode)
    episode.refresh_from_db()
    if episode.state != Episode.State.ACKNOWLEDGED:
        raise _over(episode, "acknowledged")
    return episode


@transaction.atomic
def accept(episode: Episode, *, actor: str, tenants: Sequence[str] | None = None) -> Episode:
    """Make this the new normal for the agent, or for some of the episode's tenants. It ends unless others are in it."""
    cursor = Cursor.objects.filter(project=episode.project_id)
    cursor.update(revision=F("revision") + 1)  # a scan that is under way starts its stretch again
    episode.refresh_from_db()
    if episode.state == Episode.State.ACCEPTED:
        return episode
    if episode.state not in Episode.LIVE:
        raise _over(episode, "accepted")
    store = Store(episode.agent_id)
    detector = store.detector()
    _check_tenants(episode, store, tenants or ())
    live, through = detector.find(episode.label, episode.number), cursor.get().sequence
    ended = detector.accept(live, through, tenants)
    store.writes(detector).save()
    audit.note(episode.project, actor, "episode.accept", episode, **({"tenants": tenants} if tenants else {}))
    if not ended:
        episode_rows.record(episode_rows.row_of(episode.project, episode.agent_id, live, through, through))
        episode.refresh_from_db()
        return episode
    episode.state, episode.closed_at = Episode.State.ACCEPTED, timezone.now()
    episode.last_sequence = through
    episode.save(update_fields=["state", "closed_at", "last_sequence"])
    alerts.closed(episode)
    return episode


def _check_tenants(episode: Episode, store: Store, tenants: Sequence[str]) -> None:
    for tenant in tenants:
        if tenant not in episode.tenants:
            hint = suggestion(tenant, episode.tenants) or " `papayya drift show` lists its tenants."
            raise Refused(f'The tenant "{clip(tenant, 60)}" is not in this episode.{hint}', code="unknown_tenant")
    watcher = store.watcher(episode.label)
    if watcher and len({*watcher.own, *tenants}) > limits.OWN_TENANTS:
        message = f"Only {limits.OWN_TENANTS} tenants can have a normal of their own. Accept it for the whole agent."
        raise Refused(message, code="too_large", limit=limits.OWN_TENANTS)


def _over(episode: Episode, done: str) -> Refused:
    message = f"The episode is {episode.state}, and only an open one can be {done}. Its items can still be pulled."
    return Refused(message, code="episode_over", status=409)
