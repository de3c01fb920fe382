"""A case as Markdown, for people who were not there."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from django.http import HttpResponse
from django.utils import timezone

from papayya.core import money
from papayya.core.text import counted, printable
from papayya.site.admin.display import person, when
from replay.cases import counts
from replay.cases.counts import Counts
from replay.cases.models import Case
from replay.cases.summary import Summary

_NAMED = 50  # items that cannot be re-driven, of each cause
# Markup, an underscore that is not inside a word, and what makes a renderer link an address by itself.
_MARKUP = re.compile(r"[\\`*\[\]|#~$@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def response(case: Case) -> HttpResponse:
    disposition = f'attachment; filename="case-{str(case)[:8]}.md"'
    body = "\n\n".join(_blocks(Summary(case))) + "\n"
    return HttpResponse(body, "text/markdown; charset=utf-8", headers={"Content-Disposition": disposition})


def as_text(value: object) -> str:
    """One line that Markdown shows as it is, wherever it does not begin a line."""
    line = printable(" ".join(str(value).split()))
    return _MARKUP.sub(r"\\\g<0>", html.escape(line, quote=False))


def _blocks(summary: Summary) -> Iterator[str]:
    case, total = summary.case, summary.total
    yield f"# {as_text(case.title)}"
    yield f"Case {case} is **{case.state}**, as of {when(timezone.now())}. Its owner is {as_text(case.owner)}."

    yield "## What happened"
    agents = as_text(", ".join(case.agents.order_by("name").values_list("name", flat=True)))
    affected = counted(total.affected, "item")
    yield f"The fault affected {affected} of {agents}. Its definition: {as_text(summary.definition)}."
    if summary.purged:
        yield f"Another {counted(summary.purged, 'item')} had been purged, and no figure here counts them."

    yield "## To whom"
    rows = [_tenant_row(each.tenant or "(no tenant)", each) for each in summary.tenants]
    yield _table(("Tenant", "Affected", "Recovered", "Dismissed", "Outstanding"), [*rows, _tenant_row("All", total)])
    if summary.tenant_count > len(rows):
        yield f"These are the {len(rows)} of {summary.tenant_count:,} tenants that have the most outstanding."

    yield "## Since when"
    latest = case.items.order_by("-created_at").values_list("created_at", flat=True).first()
    yield (
        f"It began at {when(case.onset_at)}, and the case was opened at {when(case.created_at)}."
        + (f" The latest affected item is from {when(latest)}." if latest else "")
    )

    yield "## What was done"
    entries = [(when(entry.at), entry.kind, entry.text, person(entry.actor)) for entry in summary.timeline]
    yield _table(("When", "What", "Detail", "By"), entries)

    yield "## What it cost"
    yield _cost(total)

    yield "## What is left"
    yield from _left(summary)


def _cost(total: Counts) -> str:
    if not total.has_cost:
        return "No model call was recorded, so there is no estimate."
    first, again = (money.shown(money.usd(cost)) for cost in (total.cost, total.redrive_cost))
    lines = [f"- The affected items' model calls, estimated: {first}", f"- Their re-drives' model calls: {again}"]
    if total.unpriced:
        lines.append(f"- Not fully counted: {counted(total.unpriced, 'item')} with a call that has no price")
    return "\n".join(lines)


def _left(summary: Summary) -> Iterator[str]:
    total = summary.total
    if total.outstanding:
        waiting = f" Of those, {total.in_release:,} are in a release, and {total.in_review:,} await review."
        yield f"Outstanding: {counted(total.outstanding, 'item')}." + waiting * bool(total.in_release + total.in_review)
    else:
        yield "No item is outstanding."
    for group in summary.blocked:
        items = counts.with_obstacle(summary.case).filter(obstacle=group["cause"]).order_by("pk")[:_NAMED]
        names = as_text(", ".join(map(str, items))) + (
            f", and {more:,} more" if (more := group["items"] - len(items)) else ""
        )
        yield f"- {counted(group['items'], 'item')} cannot be re-driven ({as_text(group['why'])}): {names}"
    yield as_text(summary.watch) if summary.case.problem else summary.watch


def _tenant_row(name: str, counts: Counts) -> Sequence[str]:
    return [name, *(f"{n:,}" for n in (counts.affected, counts.recovered, counts.dismissed, counts.outstanding))]


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([as_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
