"""An expression as filters on items: those that meet it, those that do not, and those of which it cannot be told."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from functools import reduce, singledispatch
from operator import and_, or_
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from papayya.core.expressions import document, terms
from papayya.core.expressions.terms import Found, Meets, Term, Value
from papayya.core.expressions.tree import Expression, Group, Not
from papayya.core.findings import FOUND, PASSED
from papayya.core.record import OUTPUT
from papayya.ledger.matching import item_is_read, item_matches
from papayya.ledger.models import Check, Finding, ItemTag, Scan, ScanResult

_INDEXED = Q(document__isnull=False)


class Scope(NamedTuple):
    project: int
    agents: Collection[int]


class Filters(NamedTuple):
    true: Q
    false: Q
    read: Q  # every term could be read. It is cheap, and leaves few items to put to the other two

    @property
    def unknown(self) -> Q:
        return ~self.read & ~self.true & ~self.false


def filters(expression: Expression, scope: Scope) -> Filters:
    if isinstance(expression, Group):
        true, false, read = zip(*(filters(part, scope) for part in expression.parts), strict=True)
        join, other = (and_, or_) if expression.every else (or_, and_)
        return Filters(reduce(join, true), reduce(other, false), reduce(and_, read))
    if isinstance(expression, Not):
        inner = filters(expression.term, scope)
        return Filters(inner.false, inner.true, inner.read)
    holds, is_read = term_sql(expression, scope)
    return Filters(holds, is_read & ~holds, is_read)


@singledispatch
def term_sql(term: Term, scope: Scope) -> tuple[Q, Q]:
    """The items for which it holds, and those of which all that it speaks of could be read."""
    raise NotImplementedError(f"Register the SQL form of {type(term).__name__}.")


@term_sql.register
def _meets(term: Meets, scope: Scope) -> tuple[Q, Q]:
    return item_matches(scope.agents, term.label, term.condition), item_is_read(
        scope.agents, term.label, term.condition
    )


@term_sql.register
def _value(term: Value, scope: Scope) -> tuple[Q, Q]:
    if needs_a_scan(term):
        results = scan_results(term, scope.project)
        return Q(Exists(results.filter(holds=True))), Q(Exists(results.exclude(holds=None)))
    if term.source == terms.TAG:
        tags = ItemTag.objects.filter(item=OuterRef("pk"), tag__key=term.label, tag__value=document.fit(term.operand))
        return Q(Exists(tags)), _read(term.label, document.TAG)
    read = _read(term.label) & _read(term.label, document.NUMBERS) if term.is_numeric else _read(term.label)
    if term.label == OUTPUT and not term.path and term.operator in (terms.CONTAINS, terms.STARTS):
        holds = Q(document__output__has=term.needle)
        return holds & Q(document__output__regex=term.opening) if term.operator == terms.STARTS else holds, read
    if term.line:
        return Q(lines__text__whole__has=term.line), read
    return Q(lines__text__whole__has=term.needle) & Q(lines__text__whole__regex=term.pattern), read


@term_sql.register
def _found(term: Found, scope: Scope) -> tuple[Q, Q]:
    current = Check.objects.filter(project=scope.project, name=term.name).values("current")
    findings = Finding.objects.filter(item=OuterRef("pk"), version__in=current)
    return Q(Exists(findings.filter(result=FOUND))), Q(Exists(findings.filter(result__in=(FOUND, PASSED))))


def _read(name: str, kind: str = "") -> Q:
    return _INDEXED & ~Q(document__unread__has=document.unread_mark(name, kind))


def needs_a_scan(term: Term) -> bool:
    """Documents hold no input, and only folded text."""
    if not isinstance(term, Value):
        return False
    return (
        term.operator != terms.EQUALS
        if term.source == terms.TAG
        else term.source == terms.INPUT or term.operator == terms.MATCHES
    )


def scan_digest(term: Term) -> str:
    return hashlib.sha256(str(term).encode()).hexdigest()


def scan_results(term: Term, project: int) -> QuerySet[ScanResult]:
    scans = Scan.objects.filter(project=project, digest=scan_digest(term))
    return ScanResult.objects.filter(item=OuterRef("pk"), scan__in=scans)
