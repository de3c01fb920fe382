"""The `where` term: the items that meet an expression, and those that could not be searched for it."""

from __future__ import annotations

from django.db.models import QuerySet

from papayya.core.expressions import terms
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.tree import only_narrows, terms_of
from papayya.core.text import counted, suggestion
from papayya.core.verdicts import Symptom
from papayya.ledger.models import Backfill, Item, Project
from papayya.ledger.search.queries import Scope, filters
from papayya.ledger.search.scans import scan
from papayya.ledger.search.vocabulary import checked


def divide(items: QuerySet[Item], text: str, scope: Scope) -> tuple[QuerySet[Item], QuerySet[Item]]:
    """Those that meet it, and those of which it cannot be told."""
    expression = checked(text, scope)
    scan(expression, items, scope)
    tests = filters(expression, scope)
    return items.filter(tests.true), items.filter(tests.unknown)


def symptom_of(project: Project, text: str) -> Symptom | None:
    if only_narrows(expression := parse(text)):
        return None
    names = [term.name for term in terms_of(expression) if isinstance(term, terms.Found)]
    checks = dict(project.checks.filter(name__in=names).values_list("name", "current__name"))
    return {"where": text, "checks": checks} if checks else {"where": text}


def notes_on(project: Project, text: str, unsearchable: int, total: int) -> list[str]:
    notes = [unsearchable_note(unsearchable, text)] if unsearchable else []
    for term in terms_of(parse(text), negated_too=False) if text and not total else ():
        if not isinstance(term, terms.Value) or term.operator != terms.EQUALS or type(term.operand) is not str:
            continue
        values = project.tags.filter(key=term.label).values_list("value", flat=True)
        if term.source != terms.TAG:
            notes.append(
                f"{term} asks for exactly this text. Write :~ to find it inside a text, "
                "and write a value of another type as JSON does: 0.5, true, false or null."
            )
        elif not values.filter(value=term.operand).exists():
            notes.append(f"No item has {term}.{suggestion(term.operand, values[:5000])}")
    return notes


def unsearchable_note(count: int, text: str = "") -> str:
    causes = "redacted, cut, purged, not captured or still running"
    if text and any(isinstance(term, terms.Found) for term in terms_of(parse(text))):
        return f"Not checked yet, or not readable: {counted(count, 'item')} in scope. `papayya check run` checks them."
    waiting = " Items stored before the upgrade are still being made searchable." * Backfill.objects.exists()
    return f"{counted(count, 'item')} could not be searched: {causes}.{waiting}"
