"""An episode as a cohort: its items, and the symptom that travels with them."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from django.db.models import Q, QuerySet

from papayya.core.conditions import Condition, Threshold
from papayya.core.verdicts import Symptom
from papayya.ledger.matching import item_matches
from papayya.ledger.models import Item
from recovery.drift.models import Episode


def items_of(episode: Episode) -> QuerySet[Item]:
    """The items from the onset to the close that crossed their tenant's frozen threshold. None is a re-drive."""
    return _period(episode).filter(crossed(episode))


def symptom_of(episode: Episode, tenant: str | None = None) -> Symptom:
    """Thresholds differ by tenant. With no tenant given, this uses the lowest floor and the highest ceiling."""
    by_scope = _by_scope(episode)
    scope = tenant if tenant in by_scope else None
    if tenant is not None and scope in by_scope:
        return _symptom(episode, by_scope[scope])
    outermost: dict[tuple[str, str], Condition] = {}
    for condition in map(Condition.parse, episode.conditions):
        pick = max if isinstance(condition, Threshold) and condition.ceiling else min
        kind = (condition.name, condition.key)
        outermost[kind] = pick(condition, outermost.get(kind, condition))
    return _symptom(episode, map(str, outermost.values()))


def parts_of(episode: Episode) -> list[tuple[Q, Symptom]]:
    """Filters that divide `items_of` by tenant, each with the symptom of its own items."""
    alike: dict[tuple[str, ...], list[str | None]] = {}
    for scope, conditions in _by_scope(episode).items():
        alike.setdefault(tuple(conditions), []).append(scope)
    return [(_among(episode, scopes), _symptom(episode, conditions)) for conditions, scopes in alike.items()]


def judged_items(episode: Episode) -> QuerySet[Item]:
    """Every item, of any time, that the episode's baselines are about."""
    return _originals(episode).filter(_among(episode, _by_scope(episode)))


def crossed(episode: Episode) -> Q:
    scopes: dict[str, list[str | None]] = {}
    for entry in episode.thresholds:
        scopes.setdefault(entry["condition"], []).append(entry["tenant"])
    either = Q()
    for condition, among in scopes.items():
        either |= _among(episode, among) & item_matches(episode.agent_id, episode.label, Condition.parse(condition))
    return either


def _originals(episode: Episode) -> QuerySet[Item]:
    items = Item.objects.filter(project=episode.project_id, agent=episode.agent_id, sequence__isnull=False)
    return items.exclude(origin=Item.Origin.RELEASE)


def _period(episode: Episode) -> QuerySet[Item]:
    items = _originals(episode).filter(sequence__gte=episode.first_sequence)
    return items if episode.last_sequence is None else items.filter(sequence__lte=episode.last_sequence)


def _by_scope(episode: Episode) -> dict[str | None, list[str]]:
    found: dict[str | None, list[str]] = {}
    for entry in episode.thresholds:
        found.setdefault(entry["tenant"], []).append(entry["condition"])
    return found


def _among(episode: Episode, scopes: Collection[str | None]) -> Q:
    if None in scopes:
        return ~Q(tenant__in=[tenant for tenant in episode.outside if tenant not in scopes])
    return Q(tenant__in=list(scopes))


def _symptom(episode: Episode, conditions: Iterable[str]) -> Symptom:
    return {"signs": [{"label": episode.label, "condition": condition} for condition in conditions]}
