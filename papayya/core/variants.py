"""A step's paths and marks as a short text, with one letter for each path.

Twenty fields that are each null at random can be combined in a million ways, but each field has only two variants. So
`Slots` lists the variants of each path once, and a step's letter for that path says which of them it has.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from string import ascii_letters as LETTERS

from papayya.core.facts import Facts
from papayya.core.marks import path_of
from papayya.core.paths import MOST_PATHS

Variant = tuple[str, ...]  # a path's state, or "" if it is not listed, and then the marks that speak of it
Slots = dict[str, list[Variant]]  # by path. Both only grow, so a letter keeps its place and its meaning
UNLISTED: Variant = ("",)
NO_LETTER = "-"  # for a path that the step lacks; a text may also end before it
MOST_SLOTS = 2 * MOST_PATHS


def by_path(facts: Facts) -> dict[str, Variant]:
    """The marks of the whole answer go under the path ""."""
    found: dict[str, Variant] = {path: (state,) for path, state in facts.paths.items()}
    for mark in facts.marks or ():
        path = path_of(mark)
        found[path] = (*found.get(path, UNLISTED), mark)
    return found


def without_paths(facts: Facts) -> Facts:
    return replace(facts, paths={}, marks=facts.marks and ())


def as_facts(path: str, variant: Variant, partial: bool) -> Facts:
    """A step of which only this much is known, which is enough for any condition on that path."""
    return Facts("", paths={path: variant[0]} if variant[0] else {}, partial=partial, marks=variant[1:])


def extend(slots: Slots, own: Mapping[str, Variant]) -> None:
    """Add what a step needs, unless there is no room for all of it."""
    new = {path: variant for path, variant in own.items() if variant not in slots.get(path, ())}
    if len(slots | new) <= MOST_SLOTS and all(len(slots.get(path, ())) < len(LETTERS) for path in new):
        for path, variant in new.items():
            slots.setdefault(path, []).append(variant)


def encode(slots: Slots, own: Mapping[str, Variant]) -> str | None:
    """None if `slots` lacks one of the variants."""
    try:
        letters = [LETTERS[known.index(own[path])] if path in own else NO_LETTER for path, known in slots.items()]
    except ValueError:
        return None
    return "".join(letters).rstrip(NO_LETTER) if own.keys() <= slots.keys() else None


def decode(slots: Slots, text: str) -> tuple[dict[str, str], tuple[str, ...]]:
    """A step's paths and its marks."""
    paths, marks = {}, list[str]()
    for (path, known), letter in zip(slots.items(), text, strict=False):
        if letter != NO_LETTER:
            variant = known[LETTERS.index(letter)]
            marks += variant[1:]
            if variant[0]:
                paths[path] = variant[0]
    return paths, tuple(sorted(marks))


def of_letter(slots: Slots, path: str, letter: str) -> Variant:
    return UNLISTED if letter == NO_LETTER else slots[path][LETTERS.index(letter)]


def columns(slots: Slots, texts: Iterable[str]) -> dict[str, str]:
    """For each path, its letter in each of the texts."""
    table = "".join([text.ljust(len(slots), NO_LETTER) for text in texts])
    return {path: table[at :: len(slots)] for at, path in enumerate(slots)}
