"""The steps, paths and tags that items have had. A term that names another is a slip, and would select nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import singledispatch

from django.db.models import QuerySet

from papayya.core.conditions import KINDS
from papayya.core.errors import Refused
from papayya.core.expressions import document, terms
from papayya.core.expressions.syntax import mistake, parse
from papayya.core.expressions.terms import Found, Meets, Term, Value
from papayya.core.expressions.tree import Expression, terms_of
from papayya.core.record import OUTPUT
from papayya.core.text import clip, suggestion
from papayya.core.traits import TRAITS
from papayya.ledger.models import Check, SearchDocument, Shape, ShapePath, Tag
from papayya.ledger.search import index
from papayya.ledger.search.queries import Scope

_MOST = 500  # of each kind of name, to suggest from
_RECENT = 200  # items whose inputs' paths are suggested


def checked(text: str, scope: Scope) -> Expression:
    expression = parse(text)
    for term in terms_of(expression):
        try:
            check(term, scope)
        except Refused as refusal:
            raise mistake(text, term.at, refusal.message) from None
    return expression


@singledispatch
def check(term: Term, scope: Scope) -> None:
    raise NotImplementedError(f"Register how the names in {type(term).__name__} are checked.")


@check.register
def _meets(term: Meets, scope: Scope) -> None:
    _check_step(term.condition.step or term.label, scope)
    if path := term.condition.path:
        _check_answer(
            Value(terms.ANSWER, term.label, terms.path_from(path), terms.CONTAINS, ""), scope, as_written=path
        )


@check.register
def _value(term: Value, scope: Scope) -> None:
    if term.source == terms.TAG:
        if not Tag.objects.filter(project=scope.project, key=term.label).exists():
            raise _never(f'the tag "{term.label}"', term.label, _tag_names(scope))
    elif term.source == terms.ANSWER:
        _check_step(term.label, scope)
        _check_answer(term, scope)
    elif path := term.shape_path:
        pattern = rf"\n([{index.FILLED}{index.BLANK}]{re.escape(path)}|\{index.PARTIAL})\n"
        if not _documents(scope).filter(input_shape__regex=pattern).exists():
            raise _never(term.place, term.place, _places(term, _input_paths(scope)))


@check.register
def _found(term: Found, scope: Scope) -> None:
    if term.name not in (names := _check_names(scope)):
        step = suggestion(term.name, names) or " Run it first, with `papayya check run`."
        raise Refused(f'No check "{term.name}" has been run in this project.{step}')


def _check_names(scope: Scope) -> list[str]:
    return list(Check.objects.filter(project=scope.project).exclude(current=None).values_list("name", flat=True))


def _check_step(label: str, scope: Scope) -> None:
    if label != OUTPUT and not Shape.objects.filter(agent__in=scope.agents, label=label).exists():
        raise _never(f'a step "{label}"', label, _labels(scope))


def _check_answer(term: Value, scope: Scope, as_written: str = "") -> None:
    """Facts list only so many paths, and no key that is data, so the documents have the last word."""
    path = document.bare(as_written) or term.shape_path
    listed = _paths(scope, term.label)
    if not path or ((as_written or "*" not in path) and listed.filter(path=path).exists()):
        return
    pattern = document.LINE + re.escape(term.label) + document.PATH
    pattern += replace(term, operator=terms.CONTAINS).path_pattern + document.VALUE
    shapes = Shape.objects.filter(agent__in=scope.agents, label=term.label)
    may_be_unlisted = "*" in term.shape_path or shapes.filter(partial=True).exists()
    if (
        not as_written
        and may_be_unlisted
        and _documents(scope).filter(item__lines__text__whole__regex=pattern).exists()
    ):
        return
    if as_written:
        raise _never(f'the field "{path}" in its "{term.label}" step', path, listed[:_MOST])
    raise _never(term.place, term.place, _places(term, listed[:_MOST]))


def _never(what: str, word: str, known: Iterable[str]) -> Refused:
    known = sorted(known)
    hint = suggestion(word, known) or (f" They have {clip(', '.join(known), 200)}." if known else "")
    return Refused(f"No item of these agents has ever had {clip(what, 300)}.{hint}")


def completions(scope: Scope) -> list[str]:
    """The ways in which a term can start, for a search bar."""
    output = Value(terms.ANSWER, OUTPUT, (), terms.EQUALS, None)
    found = ['output:~"', 'input:~"', *(f"is:{name}" for name in TRAITS)]
    found += [str(Found(name)) for name in _check_names(scope)]
    for label in _labels(scope):
        step = replace(output, label=label)
        found += [f"{place}:" for place in (step.place, *_places(step, _paths(scope, label)[:100]))]
    found += [f"{place}:" for place in _places(replace(output, source=terms.INPUT), _input_paths(scope))]
    tags = Tag.objects.filter(project=scope.project)
    for name in _tag_names(scope)[:50]:
        start = f"tag.{terms.name_in_a_term(name)}:"
        values = tags.filter(key=name).order_by("-value").values_list("value", flat=True)[:20]
        found += [start, *(start + terms.name_in_a_term(value) for value in values)]
    found += [f"{name}:" if kind.takes else name for name, kind in KINDS.items() if name != "is"]
    return found


def _places(term: Value, paths: Iterable[str]) -> list[str]:
    return [replace(term, path=terms.path_from(path)).place for path in paths]


def _documents(scope: Scope) -> QuerySet[SearchDocument]:
    return SearchDocument.objects.filter(item__agent__in=scope.agents)


def _labels(scope: Scope) -> list[str]:
    return list(Shape.objects.filter(agent__in=scope.agents).values_list("label", flat=True).distinct()[:50])


def _paths(scope: Scope, label: str) -> QuerySet[ShapePath, str]:
    rows = ShapePath.objects.filter(shape__agent__in=scope.agents, shape__label=label)
    return rows.values_list("path", flat=True).distinct()


def _tag_names(scope: Scope) -> list[str]:
    return list(Tag.objects.filter(project=scope.project).values_list("key", flat=True).distinct()[:_MOST])


def _input_paths(scope: Scope) -> list[str]:
    shapes = set(_documents(scope).order_by("-pk").values_list("input_shape", flat=True)[:_RECENT])
    lines = {line for shape in shapes for line in shape.split("\n")}
    return sorted({line[1:] for line in lines if line.startswith((index.FILLED, index.BLANK))})[:_MOST]
