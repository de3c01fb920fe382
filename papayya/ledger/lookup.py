"""Find a project's agent or item from what a person typed."""

from __future__ import annotations

import re
import uuid

from papayya.core.errors import Refused, not_found
from papayya.core.text import clip, identifier, suggestion
from papayya.core.times import iso
from papayya.ledger.models import Agent, Item, Project

_ID_PREFIX = re.compile(r"[0-9a-f]{4,32}")
_CANDIDATES = 10


def find_agent(project: Project, name: str) -> Agent:
    agents = Agent.objects.filter(project=project)
    if agent := agents.filter(name=identifier(name, "agent")).first():
        return agent
    known = list(agents.order_by("name").values_list("name", flat=True)[:1000])
    listing = f" The agents are: {clip(', '.join(known), 300)}." if known else " Deploy one, or import its items."
    message = f'No agent is named "{name}".{suggestion(name, known) or listing}'
    raise Refused(message, code="unknown_agent")


def find_item(project: Project, reference: str) -> Item:
    """By our id, by the user's `item_id`, or by a unique prefix of our id, in that order."""
    items = Item.objects.filter(project=project).exclude(state=Item.State.STAGED).select_related("agent", "version")
    digits = identifier(reference, "The id").strip().lower().replace("-", "")
    ways = [items.filter(item_id=reference)]
    if _ID_PREFIX.fullmatch(digits):
        by_id = items.filter(uuid__range=(uuid.UUID(digits.ljust(32, "0")), uuid.UUID(digits.ljust(32, "f"))))
        ways.insert(0 if len(digits) == 32 else 1, by_id)
    for way in ways:
        found = list(way.order_by("-pk")[:_CANDIDATES])
        if len(found) == 1:
            return found[0]
        if found:
            raise _ambiguous(reference, found, way.count())
    raise not_found(f'No item has the id or item_id "{reference}". `papayya triage list` shows recent ones.')


def _ambiguous(reference: str, found: list[Item], total: int) -> Refused:
    candidates = [
        {
            "id": str(item.uuid),
            "agent": item.agent.name,
            "tenant": item.tenant or None,
            "outcome": item.outcome or None,
            "created_at": iso(item.created_at),
        }
        for item in found
    ]
    message = f'"{reference}" names {total:,} items. Give the id of one; the newest {len(found)} are listed.'
    return Refused(message, code="ambiguous_item", status=409, candidates=candidates, total=total)
