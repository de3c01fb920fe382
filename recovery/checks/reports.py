"""How much a check has judged, what it cost, and how far it agrees with people."""

from __future__ import annotations

from typing import Any

from django.db.models import Count, QuerySet, Sum

from papayya.core.findings import FOUND, PASSED, RESULTS
from papayya.ledger.models import Check, CheckVersion, Finding, Item
from papayya.ledger.totals import total_cost
from signals.flags import flagged, praised

_DISAGREEMENTS = 50


def totals(version: CheckVersion) -> dict[str, Any]:
    counts = dict.fromkeys(RESULTS, 0) | dict(version.findings.values_list("result").annotate(Count("pk")).order_by())
    checked = counts[PASSED] + counts[FOUND]
    cost, unpriced = total_cost(version.findings.all())
    return {
        "version": version.name,
        "question": version.question,
        "created_at": version.created_at,
        "checked": checked,
        "found": counts[FOUND],
        "errors": counts["error"],
        "unreadable": counts["unreadable"],
        "rate": counts[FOUND] / checked if checked else None,
        "calls": version.findings.aggregate(calls=Sum("calls", default=0))["calls"],
        "cost": cost,
        "unpriced": unpriced,
    }


def coverage(version: CheckVersion) -> list[dict[str, Any]]:
    """For each agent that it has judged: how many of its items, and with what result."""
    judged = version.findings.filter(result__in=(PASSED, FOUND)).exclude(item__origin=Item.Origin.RELEASE)
    agents: dict[int, dict[str, Any]] = {}
    for agent, name, result, count in (
        judged.values_list("item__agent", "item__agent__name", "result").annotate(Count("pk")).order_by()
    ):
        row = agents.setdefault(agent, {"agent": name, "checked": 0, "found": 0})
        row["checked"] += count
        row["found"] += count * (result == FOUND)
    items = Item.objects.filter(agent__in=agents, state=Item.State.FINISHED).exclude(origin=Item.Origin.RELEASE)
    for agent, count in items.values_list("agent").annotate(Count("pk")).order_by():
        agents[agent]["items"] = count
    return sorted(agents.values(), key=lambda row: row["agent"])


def agreement(check: Check) -> dict[str, Any] | None:
    """None until a person has judged an item that the check has. An item that was flagged and approved is flagged."""
    items = check.project.items.all()
    said = {"flagged": items.filter(flagged(check.project))}
    said["approved"] = items.filter(praised(check.project)).exclude(flagged(check.project))
    cells: dict[str, QuerySet[Finding]] = {
        f"{people}_{result}": Finding.objects.filter(version=check.current_id, result=result, item__in=judged)
        for people, judged in said.items()
        for result in (FOUND, PASSED)
    }
    counts = {name: findings.count() for name, findings in cells.items()}
    disagreements = [
        {"id": each.item.uuid, "item_id": each.item.item_id, "people": cell.partition("_")[0], "reason": each.reason}
        for cell in ("flagged_passed", "approved_found")
        for each in cells[cell].select_related("item").order_by("-pk")[:_DISAGREEMENTS]
    ]
    return counts | {"disagreements": disagreements} if any(counts.values()) else None
