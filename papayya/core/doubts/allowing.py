"""The answers that the user has said are right, however unlike the healthy ones they are."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from papayya.core import limits
from papayya.core.doubts.parts import Part
from papayya.core.errors import Refused
from papayya.core.expressions.document import bare, fit
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.terms import Meets, Term, Value
from papayya.core.expressions.tree import Group
from papayya.core.record import OUTPUT
from papayya.core.text import clip

MOST_ALLOWED = 50
_A_TERM = re.compile(r"(output|step|is|type|field_blank|field_missing)\b\S*:\S.*", re.DOTALL)


def checked(allowed: str | Iterable[str]) -> list[str]:
    entries = [allowed] if isinstance(allowed, str) else list(allowed)
    if len(entries) > MOST_ALLOWED or not all(
        type(e) is str and 0 < len(e) <= limits.EXPRESSION_CHARS for e in entries
    ):
        raise Refused(
            f'Allow at most {MOST_ALLOWED} answers, each a text such as "N/A" or a term such as output.total:0.'
        )
    for entry in entries:
        _terms(entry)
    return entries


def is_allowed(allowed: Iterable[str], label: str, path: str, part: Part) -> bool:
    """What is allowed of the output is allowed of the step that it came from."""
    for entry in allowed:
        if not _terms(entry) and any(
            str(value).strip().casefold() == entry.strip().casefold() for value in part.values
        ):
            return True
        if any(_covers(term, label, path, part) for term in _terms(entry)):
            return True
    return False


def _covers(term: Term, label: str, path: str, part: Part) -> bool:
    if isinstance(term, Value):
        nodes = [(bare(path), fit(v) if type(v) is str else v) for v in part.values if type(v) not in (dict, list)]
        return term.label in (label, OUTPUT) and any(map(replace(term, label=label).matches, nodes))
    assert isinstance(term, Meets)
    own = term.condition.path
    words = set(getattr(term.condition, "states", ())) or {str(term.condition).removesuffix(f":{own}" if own else "")}
    return term.label in (label, OUTPUT) and own in ("", path) and bool(words & part.words)


@lru_cache(maxsize=256)
def _terms(entry: str) -> tuple[Term, ...]:
    if not _A_TERM.fullmatch(entry):
        return ()
    expression = parse(entry)
    parts = expression.parts if isinstance(expression, Group) and not expression.every else (expression,)
    terms = tuple(part for part in parts if isinstance(part, Value | Meets) and not part.narrows)
    if len(terms) < len(parts):
        raise Refused(f"An allowed answer is a text, or terms about answers joined by OR, and not {clip(entry, 80)}")
    return terms
