"""An episode as a cohort: its items, and the symptom that travels with them."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from papayya.core.conditions import Threshold
from papayya.core.expressions.terms import COMPARISONS, Found, Meets, Term, Value
from papayya.core.verdicts import Symptom
from papayya.ledger.models import Check, Item, Step
from papayya.ledger.search.queries import Scope, filters
from recovery.drift.detector.keys import COST, DURATION, RUNS, term_of
from recovery.drift.models import PURGED, Episode


def items_of(episode: Episode) -> QuerySet[Item]:
    """The items from the onset to the close that met one of their tenant's conditions. None is a re-drive."""
    return period_of(episode).filter(crossed(episode))


def symptom_of(episode: Episode, tenant: str | None = None) -> Symptom:
    """Thresholds differ by tenant. With no tenant given, this uses the lowest floor and the highest ceiling."""
    by_scope = _by_scope(episode)
    scope = tenant if tenant in by_scope else None
    return _symptom(episode, by_scope[scope] if tenant is not None and scope in by_scope else _outermost(episode))


def where_of(episode: Episode) -> str:
    """Its conditions as one expression, which leaves its tenants and its period to other terms."""
    return " OR ".join(map(str, _outermost(episode)))


def parts_of(episode: Episode) -> list[tuple[Q, Symptom]]:
    """Filters that divide `items_of` by tenant, each with the symptom of its own items."""
    alike: dict[tuple[Term, ...], list[str | None]] = {}
    for scope, terms in _by_scope(episode).items():
        alike.setdefault(tuple(terms), []).append(scope)
    return [(_among(episode, scopes), _symptom(episode, terms)) for terms, scopes in alike.items()]


def judged_items(episode: Episode) -> QuerySet[Item]:
    """Every item, of any time, that the episode's baselines are about."""
    labels = {entry["label"] for entry in episode.entries}
    ran = Q(Exists(Step.objects.filter(item=OuterRef("pk"), shape__label__in=labels)))
    for name in episode.checks:
        ran |= filters(Found(name), Scope(episode.project_id, [episode.agent_id])).read
    return _originals(episode).filter(_among(episode, _by_scope(episode)), ran)


def period_of(episode: Episode) -> QuerySet[Item]:
    items = _originals(episode).filter(sequence__gte=episode.first_sequence)
    return items if episode.last_sequence is None else items.filter(sequence__lte=episode.last_sequence)


def crossed(episode: Episode) -> Q:
    scopes: dict[Term, list[str | None]] = {}
    for scope, terms in _by_scope(episode).items():
        for term in terms:
            scopes.setdefault(term, []).append(scope)
    either = Q()
    for term, among in scopes.items():
        either |= _among(episode, among) & meeting(episode, term)
    return either or Q(sequence__lt=0)


def meeting(episode: Episode, term: Term) -> Q:
    return filters(term, Scope(episode.project_id, [episode.agent_id])).true


def _originals(episode: Episode) -> QuerySet[Item]:
    items = Item.objects.filter(project=episode.project_id, agent=episode.agent_id, sequence__isnull=False)
    return items.exclude(origin=Item.Origin.RELEASE)


def _by_scope(episode: Episode) -> dict[str | None, list[Term]]:
    found: dict[str | None, list[Term]] = {}
    for entry in episode.entries:
        if entry["condition"] != PURGED:
            found.setdefault(entry["tenant"], []).append(term_of(entry["label"], entry["condition"]))
    return found


def _among(episode: Episode, scopes: Collection[str | None]) -> Q:
    if None in scopes:
        return ~Q(tenant__in=[tenant for tenant in episode.outside if tenant not in scopes])
    return Q(tenant__in=list(scopes))


def _outermost(episode: Episode) -> list[Term]:
    """One term for each family of conditions: the one that the fewest items meet."""
    families: dict[object, list[tuple[float, Term]]] = {}
    for term in episode.terms:
        family, strictness = _family_of(term)
        families.setdefault(family, []).append((strictness, term))
    return [max(terms, key=lambda pair: pair[0])[1] for terms in families.values()]


def _family_of(term: Term) -> tuple[object, float]:
    if isinstance(term, Value) and term.operator in COMPARISONS:
        return (term.label, term.path, term.operator), float(term.operand) * (1 if term.operator == ">" else -1)
    if isinstance(term, Meets) and isinstance(condition := term.condition, Threshold):
        return (term.label, condition.name), condition.threshold * (1 if condition.ceiling else -1)
    if isinstance(term, Meets) and term.condition.name in (RUNS, COST, DURATION):
        return (term.condition.name, term.condition.step), float(str(term.condition.argument).partition(":")[0])
    return term, 0


def _symptom(episode: Episode, terms: Iterable[Term]) -> Symptom:
    symptom: Symptom = {}
    for term in terms:
        if isinstance(term, Meets):
            symptom.setdefault("signs", []).append({"label": term.label, "condition": str(term.condition)})
        else:
            symptom["where"] = f"{symptom['where']} OR {term}" if "where" in symptom else str(term)
        if isinstance(term, Found):
            current = Check.objects.filter(project=episode.project_id, name=term.name).values_list(
                "name", "current__name"
            )
            symptom.setdefault("checks", {}).update(current)
    return symptom
