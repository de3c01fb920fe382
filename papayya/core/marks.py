"""Marks: the traits and the types of an answer's parts, spelt as the conditions that it meets. None holds a value."""

from __future__ import annotations

from papayya.core import limits
from papayya.core.answers import TYPES, Answer, nodes_of
from papayya.core.paths import MOST_PATHS
from papayya.core.traits import TRAITS, traits_of
from papayya.core.traits.inputs import Input

MOST_MARKS = 2 * MOST_PATHS


def marks_of(answer: Answer, given: Input) -> list[str]:
    """Such as `is:declines`, `is:declines:summary` and `type:number:total`."""
    marks = set()
    if answer.text is not None and answer.value is not answer.text and answer.text.lstrip().startswith("```"):
        marks.add("is:fenced")
    for path, value in nodes_of(answer.value):
        if value is None or (type(value) is str and not value.strip()):
            continue
        traits = traits_of(value, given) if type(value) is str else ()
        for name in traits:
            marks.add(f"is:{name}")
        if not path:
            marks.add(f"type:{TYPES[type(value)]}")
        elif len(marks) < MOST_MARKS - 2 * len(TRAITS) and len(path) <= limits.NAME_CHARS:
            marks.add(f"type:{TYPES[type(value)]}:{path}")
            for name in traits:
                marks.add(f"is:{name}:{path}")
    return sorted(marks)


def path_of(mark: str) -> str:
    return "".join(mark.split(":", 2)[2:])
