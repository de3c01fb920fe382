"""Searching by example saves probes, so it is a POST. Its answer waits in the session, so that Back and Reload work."""

from __future__ import annotations

import uuid
from typing import Any

from django.http import HttpRequest

from papayya.core.errors import Refused
from papayya.ledger.models import Item
from papayya.site.admin.access import actor_of
from papayya.site.admin.display import when
from papayya.site.admin.links import cohort_url
from recovery.probes.search import search_like

_KEPT = 5


def search(request: HttpRequest, example: Item, options: dict[str, Any]) -> str:
    """Returns the name under which `recall` finds it."""
    found = search_like(example, actor=actor_of(request), **{name: value for name, value in options.items() if value})
    answer = {
        "name": uuid.uuid4().hex[:12],
        "example": example.pk,
        "options": options,
        "window": f"{when(found.since)} to {when(found.until)}",
        "notes": found.notes,
        "refusals": [{"label": r.label, "condition": r.condition, "reason": r.reason} for r in found.refusals],
        "proposals": [
            {name: getattr(each, name) for name in ("count", "triaged", "share", "nearly_all")}
            | {"why": each.probe.why, "condition": str(each.condition), "url": cohort_url(**each.selection)}
            for each in found.proposals
        ],
    }
    request.session["searches"] = [answer, *request.session.get("searches", [])][:_KEPT]
    return str(answer["name"])


def recall(request: HttpRequest, name: str) -> dict[str, Any]:
    for answer in request.session.get("searches", []):
        if answer["name"] == name:
            return answer
    raise Refused("That search was someone else's, or is no longer kept. Paste the item's id to search again.")
