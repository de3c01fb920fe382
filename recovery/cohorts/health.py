"""The profile of each agent in a preview: its healthy answers, and how often the fault occurred."""

from __future__ import annotations

import random
from collections.abc import Iterator

from django.db.models import Count, Max, Min, Q, QuerySet

from papayya.core.doubts.luck import fault_rate
from papayya.core.doubts.profiles import FaultRate, Profile, profile_of
from papayya.core.expressions.terms import Subject
from papayya.core.expressions.tree import holds, terms_of
from papayya.core.record import OUTPUT, Record
from papayya.core.verdicts import symptoms_of
from papayya.ledger.models import Agent, Item, ItemRecord, Step
from recovery.cohorts.guards import healthy_beside
from recovery.models import Preview

_SAMPLED, _AMONG_LATEST = 300, 20_000
_ENOUGH = 100  # healthy items of the cohort's own tenants, for the others to be left out
_MOST_LABELS = 10


def profiles_of(preview: Preview) -> dict[str, Profile]:
    """By agent. They are made once, so that `verify` and the release hold answers to the same ones."""
    if preview.profiles is None:
        agents = Agent.objects.filter(pk__in=list(preview.items.order_by().values_list("agent", flat=True).distinct()))
        preview.profiles = {agent.name: _profile(preview, agent) for agent in agents}
        Preview.objects.filter(pk=preview.pk, profiles__isnull=True).update(profiles=preview.profiles)
    return preview.profiles


def _profile(preview: Preview, agent: Agent) -> Profile:
    members = preview.items.filter(agent=agent).exclude(origin=Item.Origin.RELEASE).order_by()
    span = members.aggregate(first=Min("created_at"), last=Max("created_at"))
    tests = list(symptoms_of(preview.symptom).values())
    labels = [getattr(term, "label", OUTPUT) for test in tests for term in terms_of(test) if not term.narrows]
    wrong = Step.objects.filter(item__in=members.values("pk")[:200], shape__outcome=Item.Outcome.DEGRADED)
    labels = list(dict.fromkeys([OUTPUT, *labels, *wrong.values_list("shape__label", flat=True)]))[:_MOST_LABELS]
    healthy = healthy_beside(preview, [agent.pk]).filter(purged_at=None)
    if span["last"] and agent.current_version_id and not members.filter(version=agent.current_version_id).exists():
        # What a newer version has produced since may be the very disguise that is to be told from health.
        healthy = healthy.exclude(version=agent.current_version_id, created_at__gt=span["last"])
    records = (r for r in _sample(healthy, members) if not any(holds(test, Subject(r)) for test in tests))
    return profile_of(agent.name, records, labels, _rate(preview, agent, members, span))


def _sample(healthy: QuerySet[Item], members: QuerySet[Item]) -> Iterator[Record]:
    latest = healthy.order_by("-created_at").values_list("pk", flat=True)
    keys = list(latest.filter(tenant__in=members.values("tenant"))[:_AMONG_LATEST])
    keys = keys if len(keys) >= _ENOUGH else list(latest[:_AMONG_LATEST])
    chosen = random.Random(0).sample(keys, min(len(keys), _SAMPLED))
    for stored in ItemRecord.objects.filter(item__among=chosen).order_by("pk").iterator(10):
        yield stored.load()


def _rate(preview: Preview, agent: Agent, members: QuerySet[Item], span: dict[str, object]) -> FaultRate | None:
    """Among the items of the members' own tenants and versions."""
    if not (
        bad := members.count()
        if preview.symptom or preview.terms.get("flagged")
        else members.exclude(outcome="ok").count()
    ):
        return None
    versions = set(members.values_list("version", flat=True).distinct())
    same = Q(version__in=versions - {None}) | Q(version=None) if None in versions else Q(version__in=versions)
    peers = agent.items.filter(same, tenant__in=members.values("tenant"), state=Item.State.FINISHED)
    between = Q(created_at__range=(span["first"], span["last"]))
    counts = peers.exclude(origin=Item.Origin.RELEASE).aggregate(among=Count("pk"), spanned=Count("pk", filter=between))
    items, of = fault_rate(bad, max(counts["among"], bad), max(counts["spanned"], bad))
    return {"items": items, "of": of}
