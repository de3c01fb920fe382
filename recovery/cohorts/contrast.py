"""What sets a cohort apart from the other items of its agents in its window."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from papayya.ledger.models import Item, Project
from papayya.ledger.search.contrast import SAMPLED, Contrast, contrast, scattered
from recovery.cohorts.selection import visible_items
from recovery.models import Probe


def in_common(project: Project, members: QuerySet[Item], terms: Mapping[str, Any]) -> list[Contrast]:
    """`terms` are those that selected the members, for their window and their tenant."""
    inside, cut = scattered(members)
    agents = Item.objects.filter(pk__among=inside).values_list("agent", flat=True).distinct()
    around = visible_items(project).filter(agent__in=list(agents), state=Item.State.FINISHED)
    if "probe" in terms and (probe := Probe.objects.filter(project=project, uuid=terms["probe"]).first()):
        around = around.filter(**probe.scope)
    bounds = {"since": "created_at__gte", "until": "created_at__lt", "tenant": "tenant"}
    around = around.filter(**{lookup: terms[name] for name, lookup in bounds.items() if name in terms})
    rest, also_cut = scattered(around.exclude(origin=Item.Origin.RELEASE), 2 * SAMPLED)
    rest = list(set(rest) - set(members.filter(pk__among=rest).values_list("pk", flat=True)))
    return contrast(inside, rest, sampled=cut or also_cut)
