"""Find a project's agent, item or other row from what a person typed."""

from __future__ import annotations

import re
import uuid
from typing import Any, TypeVar

from django.db.models import F, Model, Q, QuerySet
from django.db.models.functions import Length

from papayya.core.errors import Refused, not_found
from papayya.core.text import clip, identifier, suggestion
from papayya.core.times import iso
from papayya.ledger.models import Agent, Item, Project

_ID_PREFIX = re.compile(r"[0-9a-f]{4,32}")
_SHORT_NUMBER = re.compile(r"\d{1,7}")  # more likely an item_id of the user's than the start of one of our ids
_PIECE = re.compile(r"\d+|[^\W\d_]+")
_MOST_PIECES = 12
_COMPARED = 200
_CANDIDATES = 10
_GONE = (Item.State.CANCELLED, Item.State.PURGED)
Row = TypeVar("Row", bound=Model)


def with_prefix(rows: QuerySet[Row], reference: str) -> QuerySet[Row]:
    """Those whose `uuid` starts with `reference`, which must give at least four of its digits."""
    if not _ID_PREFIX.fullmatch(digits := _digits(reference)):
        return rows.none()
    return rows.filter(uuid__range=[uuid.UUID(digits.ljust(32, end)) for end in "0f"])


def names_like(rows: QuerySet[Any], text: str) -> list[str]:
    """The `item_id`s among `rows` that someone may have meant by `text`, the likeliest first.

    They hold all of its words and numbers, in any case and with any punctuation, or else its longest number.
    """
    pieces = _PIECE.findall(text)[:_MOST_PIECES]
    number = max(filter(str.isdecimal, pieces), key=len, default="")
    for needed in filter(None, (pieces, [number] if len(number) >= 3 and len(pieces) > 1 else [])):
        holding = rows.filter(*(Q(item_id__icontains=piece) for piece in sorted(needed, key=len, reverse=True)))
        names = holding.order_by(Length("item_id"), "item_id").values_list("item_id", flat=True).distinct()
        if found := list(names[:_COMPARED]):
            wanted = {piece.casefold() for piece in needed}
            whole = [name for name in found if wanted <= set(_PIECE.findall(name.casefold()))]
            return (whole or found)[:_CANDIDATES]
    return []


def items_like(project: Project, text: str) -> QuerySet[Item]:
    """The items whose `item_id` is like `text`."""
    # The sum keeps the planner from the agent's index, so that it reads only the narrow one on `item_id`.
    ours = Item.objects.alias(of=F("agent") + 0).filter(of__in=list(project.agents.values_list("pk", flat=True)))
    return ours.filter(item_id__in=names_like(ours.filter(item_id__gt=""), text))


def with_short_id(rows: QuerySet[Row], reference: str) -> QuerySet[Row]:
    """As `with_prefix`, for text that may be an `item_id` instead."""
    return rows.none() if _SHORT_NUMBER.fullmatch(_digits(reference)) else with_prefix(rows, reference)


def find_by_prefix(rows: QuerySet[Row], reference: str, noun: str, lister: str) -> Row:
    """By its id, or a unique prefix of it. `lister` is the command that shows them."""
    found, shown = list(with_prefix(rows, reference)[:2]), clip(reference, 60)
    if not found:
        raise not_found(f'There is no {noun} "{shown}". `{lister}` shows them.')
    if len(found) > 1:
        raise Refused(f'Several {noun}s have ids that start "{shown}". Give more of it.', code="ambiguous", status=409)
    return found[0]


def _digits(reference: str) -> str:
    return reference.strip().lower().replace("-", "")


def find_agent(project: Project, name: str) -> Agent:
    agents = Agent.objects.filter(project=project)
    if agent := agents.filter(name=identifier(name, "agent")).first():
        return agent
    known = list(agents.order_by("name").values_list("name", flat=True)[:1000])
    listing = f" The agents are: {clip(', '.join(known), 300)}." if known else " Deploy one, or import its items."
    message = f'No agent is named "{name}".{suggestion(name, known) or listing}'
    raise Refused(message, code="unknown_agent")


def find_item(project: Project, reference: str, *, or_gone: bool = False) -> Item:
    """By our id, by the user's `item_id`, or by a unique prefix of our id, in that order.

    With `or_gone`, also the cancelled and purged items, which stay only for the account of a release.
    """
    hidden = (Item.State.STAGED, *(() if or_gone else _GONE))
    items = Item.objects.filter(project=project).exclude(state__in=hidden).select_related("agent", "version")
    digits = _digits(identifier(reference, "The id"))
    ways = [items.filter(item_id=reference)]
    ways.insert(0 if len(digits) == 32 else 1, with_short_id(items, reference))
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
