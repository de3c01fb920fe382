"""An expression as a tree. Negation is pushed down to the terms, and what cannot be told stays None all the way up."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from papayya.core.expressions.terms import Subject, Term, Value


@dataclass(frozen=True)
class Not:
    term: Term

    def __str__(self) -> str:
        return f"-{self.term}"


@dataclass(frozen=True)
class Group:
    every: bool  # and; otherwise or
    parts: tuple[Expression, ...]

    def __str__(self) -> str:
        return (" " if self.every else " OR ").join(f"({p})" if type(p) is Group else str(p) for p in self.parts)


Expression = Term | Not | Group


def negated(expression: Expression) -> Expression:
    if isinstance(expression, Group):
        return Group(not expression.every, tuple(map(negated, expression.parts)))
    return expression.term if isinstance(expression, Not) else Not(expression)


def terms_of(expression: Expression, *, negated_too: bool = True) -> Iterator[Term]:
    if isinstance(expression, Group):
        for part in expression.parts:
            yield from terms_of(part, negated_too=negated_too)
    elif not isinstance(expression, Not):
        yield expression
    elif negated_too:
        yield expression.term


def evaluate(expression: Expression, test: Callable[[Term], bool | None]) -> bool | None:
    if isinstance(expression, Group):
        results = {evaluate(part, test) for part in expression.parts}
        deciding = not expression.every
        return deciding if deciding in results else None if None in results else expression.every
    if isinstance(expression, Not):
        return None if (result := test(expression.term)) is None else not result
    return test(expression)


def holds(expression: Expression, item: Subject) -> bool | None:
    return evaluate(expression, lambda term: term.holds(item))


def only_narrows(expression: Expression) -> bool:
    return all(term.narrows for term in terms_of(expression))


def symptom_in(expression: Expression, original: Subject | None) -> Expression | None:
    """What must not hold of a new attempt at `original`, if anything.

    Inputs and tags are settled on the original: a fix that only changes the prompt's tag has removed no symptom.
    """
    if only_narrows(expression):
        return None
    if not isinstance(expression, Group):
        return expression
    parts = []
    for part in expression.parts:
        settled = evaluate(part, lambda term: term.holds(original) if original and term.narrows else None)
        if expression.every and settled is False:
            return None
        if (rest := symptom_in(part, original)) and not (expression.every and settled):
            parts.append(rest)
    return Group(expression.every, tuple(parts)) if len(parts) > 1 else parts[0] if parts else None


def sentence(expression: Expression) -> str:
    if isinstance(expression, Group):
        parts = (f"({sentence(part)})" if type(part) is Group else sentence(part) for part in expression.parts)
        return (" and " if expression.every else " or ").join(parts)
    return expression.term.denial() if isinstance(expression, Not) else expression.sentence()


def spans(expression: Expression, text: str) -> list[tuple[int, int]]:
    """The parts of a text that the expression's phrases, values and regular expressions match, in order."""
    terms = [term for term in terms_of(expression, negated_too=False) if isinstance(term, Value) and not term.narrows]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(span for term in terms for span in term.spans(text)):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged
