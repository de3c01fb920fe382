"""An episode as a cohort: its items, and the symptom that travels with them."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from papayya.core.conditions import Condition, Threshold
from papayya.core.verdicts import Symptom
from papayya.ledger.matching import item_matches
from papayya.ledger.models import Item, Step
from recovery.drift.models import Episode

_Sign = tuple[str, str]  # a label and a condition


def items_of(episode: Episode) -> QuerySet[Item]:
    """The items from the onset to the close that crossed their tenant's frozen threshold. None is a re-drive."""
    return _period(episode).filter(crossed(episode))


def symptom_of(episode: Episode, tenant: str | None = None) -> Symptom:
    """Thresholds differ by tenant. With no tenant given, this uses the lowest floor and the highest ceiling."""
    by_scope = _by_scope(episode)
    scope = tenant if tenant in by_scope else None
    if tenant is not None and scope in by_scope:
        return _symptom(by_scope[scope])
    outermost: dict[tuple[str, str, str], Condition] = {}
    for entry in episode.entries:
        condition = Condition.parse(entry["condition"])
        pick = max if isinstance(condition, Threshold) and condition.ceiling else min
        kind = (entry["label"], condition.name, condition.key)
        outermost[kind] = pick(condition, outermost.get(kind, condition))
    return _symptom((label, str(condition)) for (label, _, _), condition in outermost.items())


def parts_of(episode: Episode) -> list[tuple[Q, Symptom]]:
    """Filters that divide `items_of` by tenant, each with the symptom of its own items."""
    alike: dict[tuple[_Sign, ...], list[str | None]] = {}
    for scope, signs in _by_scope(episode).items():
        alike.setdefault(tuple(signs), []).append(scope)
    return [(_among(episode, scopes), _symptom(signs)) for signs, scopes in alike.items()]


def judged_items(episode: Episode) -> QuerySet[Item]:
    """Every item, of any time, that the episode's baselines are about."""
    labels = {entry["label"] for entry in episode.entries}
    ran = Exists(Step.objects.filter(item=OuterRef("pk"), shape__label__in=labels))
    return _originals(episode).filter(_among(episode, _by_scope(episode)), ran)


def crossed(episode: Episode) -> Q:
    scopes: dict[_Sign, list[str | None]] = {}
    for entry in episode.entries:
        scopes.setdefault((entry["label"], entry["condition"]), []).append(entry["tenant"])
    either = Q()
    for (label, condition), among in scopes.items():
        either |= _among(episode, among) & item_matches(episode.agent_id, label, Condition.parse(condition))
    return either


def _originals(episode: Episode) -> QuerySet[Item]:
    items = Item.objects.filter(project=episode.project_id, agent=episode.agent_id, sequence__isnull=False)
    return items.exclude(origin=Item.Origin.RELEASE)


def _period(episode: Episode) -> QuerySet[Item]:
    items = _originals(episode).filter(sequence__gte=episode.first_sequence)
    return items if episode.last_sequence is None else items.filter(sequence__lte=episode.last_sequence)


def _by_scope(episode: Episode) -> dict[str | None, list[_Sign]]:
    found: dict[str | None, list[_Sign]] = {}
    for entry in episode.entries:
        found.setdefault(entry["tenant"], []).append((entry["label"], entry["condition"]))
    return found


def _among(episode: Episode, scopes: Collection[str | None]) -> Q:
    if None in scopes:
        return ~Q(tenant__in=[tenant for tenant in episode.outside if tenant not in scopes])
    return Q(tenant__in=list(scopes))


def _symptom(signs: Iterable[_Sign]) -> Symptom:
    return {"signs": [{"label": label, "condition": condition} for label, condition in signs]}
