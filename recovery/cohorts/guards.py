"""Guards: healthy items, pulled beside a cohort to show that a fix breaks nothing. None is ever a member."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection

from django.db.models import Exists, OuterRef, QuerySet

from papayya.core.verdicts import symptoms_of
from papayya.ledger.models import Item
from papayya.ledger.search.queries import Scope, filters
from recovery.cohorts.sampling import spread
from recovery.models import Preview
from signals.flags import flagged, praised

_MOST_PRAISED = 20_000


def healthy_beside(preview: Preview, agents: Collection[int]) -> QuerySet[Item]:
    """The agents' items that are ok, that nobody has objected to, and that were not found to show the symptom."""
    healthy = Item.objects.filter(
        ~flagged(preview.project),
        ~Exists(preview.members.filter(item=OuterRef("pk"))),
        agent__in=agents,
        outcome=Item.Outcome.OK,
        triage=Item.Triage.OPEN,
    ).exclude(origin=Item.Origin.RELEASE)
    for test in symptoms_of(preview.symptom).values():
        healthy = healthy.exclude(filters(test, Scope(preview.project_id, agents)).true)
    return healthy


def guards_of(preview: Preview, limit: int) -> list[int]:
    """From the members' agents and tenants: those that someone called good, and then the newest."""
    if not limit or not (scopes := sorted(preview.items.values_list("agent", "tenant").distinct())):
        return []
    healthy = healthy_beside(preview, {agent for agent, _ in scopes}).filter(input_problem="")
    rows, among = healthy.filter(praised(preview.project)).values_list("pk", "agent", "tenant"), set(scopes)
    keys = sorted(pk for pk, agent, tenant in rows if (agent, tenant) in among)
    good = spread(Item.objects.filter(pk__in=keys[-_MOST_PRAISED:]), limit)
    return good + _newest(healthy.exclude(pk__in=good), scopes, limit - len(good))


def _newest(items: QuerySet[Item], scopes: list[tuple[int, str]], room: int) -> list[int]:
    """Each pair of agent and tenant gives an equal share, and those that have more make up for those that run out."""
    chosen: list[int] = []
    turns = deque((scope, 0) for scope in scopes)
    while turns and len(chosen) < room:
        share = max((room - len(chosen)) // len(turns), 1)
        (agent, tenant), taken = turns.popleft()
        own = items.filter(agent=agent, tenant=tenant).order_by("-created_at", "-pk").values_list("pk", flat=True)
        chosen += (found := list(own[taken : taken + share]))
        if len(found) == share:
            turns.append(((agent, tenant), taken + share))
    return list(dict.fromkeys(chosen))  # an item that arrives meanwhile shifts the slices
