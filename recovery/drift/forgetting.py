"""An episode may quote a phrase or a value, which is erased once none of the episode's items holds it any more."""

from __future__ import annotations

from django.db.models import F, Max, Min
from django.utils import timezone

from papayya.alerts.models import Alert
from papayya.ledger import audit
from papayya.ledger.models import Item, Project
from recovery.drift import alerts
from recovery.drift.models import PURGED, Cursor, Episode
from recovery.drift.scans.store import Store
from recovery.drift.selecting import meeting, period_of
from recovery.drift.wording import is_quote


def forget_episodes_quotes(project: Project, keys: list[int]) -> None:
    """Call it, in the purge's transaction, once those items' search documents are gone."""
    items = Item.objects.filter(pk__in=keys)
    span = items.aggregate(first=Min("sequence", default=0), last=Max("sequence", default=0))
    episodes = project.episodes.filter(agent__in=items.values("agent"), first_sequence__lte=span["last"])
    for episode in episodes.exclude(last_sequence__lt=span["first"]):
        _forget_tags(episode)
        quotes = [term for term in episode.terms if is_quote(term)]
        if gone := [str(term) for term in quotes if not period_of(episode).filter(meeting(episode, term)).exists()]:
            _erase(episode, gone)


def _forget_tags(episode: Episode) -> None:
    for alert in Alert.objects.filter(project=episode.project_id, key=f"drift.opened:{episode.uuid}"):
        facts = dict(alert.facts)
        if (kept := [line for line in facts.get(alerts.IN_COMMON, ()) if " have tag." not in line]) != facts.get(
            alerts.IN_COMMON, []
        ):
            Alert.objects.filter(pk=alert.pk).update(facts=list((facts | {alerts.IN_COMMON: kept}).items()))


def _erase(episode: Episode, conditions: list[str]) -> None:
    cursor = Cursor.objects.filter(project=episode.project_id)
    cursor.update(revision=F("revision") + 1)  # a scan that is under way starts its stretch again
    episode.refresh_from_db()
    for entry in episode.thresholds:
        entry["condition"] = PURGED if entry["condition"] in conditions else entry["condition"]
    if episode.state in Episode.LIVE:
        store = Store(episode.agent_id)
        detector = store.detector()
        live = detector.find(episode.label, episode.number)
        for part in live.parts.values():
            part.drop(conditions)
        if not live.families:
            detector.close(live, cursor.get().sequence)
            episode.state, episode.last_sequence, episode.closed_at = Episode.State.CLOSED, live.last, timezone.now()
            audit.note(episode.project, audit.SYSTEM, "episode.close", episode)
            alerts.closed(episode)
        store.writes(detector).save()
    episode.save()
