"""The part of an item that an expression matched, for one line of a list."""

from __future__ import annotations

from papayya.core import jsontext
from papayya.core.expressions.document import TEXT
from papayya.core.expressions.terms import ANSWER, TAG, Subject, Value
from papayya.core.expressions.tree import Expression, terms_of
from papayya.core.record import OUTPUT, Record
from papayya.core.text import clip

_BEFORE, _MOST = 60, 200  # characters


def excerpt(expression: Expression, record: Record) -> tuple[str, str, str] | None:
    """What comes before the first match, the match, and what follows it. None if no phrase or value matched."""
    terms = [term for term in terms_of(expression, negated_too=False) if isinstance(term, Value) and term.source != TAG]
    item = Subject(record)
    for term in sorted(terms, key=lambda term: term.narrows):
        for path, value in filter(term.matches, item.nodes(term.source, term.label)[0]):
            text = (
                value.replace(TEXT, "…")
                if type(value) is str
                else str(value)
                if term.is_numeric
                else jsontext.dumps(value)
            )
            start, end = next(iter(term.spans(text)), (0, len(text)))
            label = "" if term.label == OUTPUT else term.label if term.source == ANSWER else term.source
            place = " ".join(filter(None, (label, path)))
            before = f"{place}: " * bool(place) + "…" * (start > _BEFORE) + text[max(start - _BEFORE, 0) : start]
            return _line(before), _line(text[start:end]), _line(text[end:])
    return None


def _line(text: str) -> str:
    return clip(text[: _MOST + 1].replace("\n", " "), _MOST)
