"""Drift in words: conditions, with or without what they quote of the answers, and lengths of time."""

from __future__ import annotations

from dataclasses import replace

from papayya.core.expressions.terms import CONTAINS, EQUALS, Found, Meets, Term, Value, quoted

UNITS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_HIDDEN = "…"


def sentence_of(term: Term) -> str:
    if isinstance(term, Meets):
        return f'The "{term.label}" step {term.condition.sentence()}'
    if isinstance(term, Found):
        return f'The check "{term.name}" objects to more items'
    assert isinstance(term, Value)
    operand = str(term.operand) if term.is_numeric else quoted(term.operand)
    if term.operator == CONTAINS:
        what = "began to use a phrase that was rare" if term.operand == _HIDDEN else f"began to say {operand}"
    elif term.operator == EQUALS:
        what = "kept giving one value" if term.operand == _HIDDEN else f"kept giving {operand}"
    else:
        what = f"gave a number {'under' if term.operator == '<' else 'over'} {operand}"
    return f'The "{term.label}" step {what}' + (f' for "{term.shape_path}"' if term.path else "")


def condition_of(term: Term) -> str:
    return str(term.condition if isinstance(term, Meets) else term)


def is_quote(term: Term) -> bool:
    """The limit of a range is a round number that lies outside the values, so it quotes none."""
    return isinstance(term, Value) and term.operator in (CONTAINS, EQUALS)


def unquoted(term: Term) -> Term:
    """Fit to leave the server. A check's reason is free text, and may quote the output too."""
    if isinstance(term, Value) and is_quote(term):
        return replace(term, operand=_HIDDEN)
    if isinstance(term, Meets) and term.condition.is_own_check():
        return replace(term, condition=replace(term.condition, key=f"user:{_HIDDEN}"))
    return term


def span(seconds: int) -> str:
    """Such as `30m` or `1d12h`."""
    parts = []
    for unit, size in UNITS.items():
        count, seconds = divmod(seconds, size)
        parts += [f"{count}{unit}"] * bool(count)
    return "".join(parts) or "0s"
