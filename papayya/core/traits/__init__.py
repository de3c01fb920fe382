"""Traits: yes-or-no statements about the text of an answer. `docs/traits.md` says what each one misses."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from papayya.core.traits import declining, leftovers, placeholders, repetition
from papayya.core.traits.inputs import Input, echoes, is_in_another_script


class Trait(NamedTuple):
    wording: str  # follows "the answer …"
    test: Callable[[str, Input], object]  # of one text with no white space around it, and the item's input
    hardly_ever_right: bool = False
    reads_input: bool = False
    version: int = 1  # raise it when the test changes, and `manage.py backfill` reads stored items again


TRAITS = {
    "declines": Trait("declines", declining.declines, hardly_ever_right=True),
    "placeholder": Trait("is a placeholder", placeholders.is_placeholder, hardly_ever_right=True),
    "repeats": Trait("repeats itself", repetition.repeats, hardly_ever_right=True),
    "leaks": Trait("leaks special tokens or another turn", leftovers.leaks, hardly_ever_right=True),
    "error_text": Trait("is an error's text", leftovers.is_error_text, hardly_ever_right=True),
    "fenced": Trait("is fenced", leftovers.is_fenced),
    "other_script": Trait("is in a script that the input is not", is_in_another_script, reads_input=True),
    "echoes": Trait("echoes the input", echoes, reads_input=True),
}
_ALONE, _COMPARING = ([(n, t.test) for n, t in TRAITS.items() if t.reads_input is reads] for reads in (False, True))
_NO_INPUT = Input()
_SHORT = 40  # characters. Such texts are mostly labels, which come again and again


def traits_of(text: str, given: Input) -> list[str]:
    if not (text := text.strip()):
        return []
    found = list(_of_a_short_text(text)) if len(text) <= _SHORT else _of_text(text)
    for name, test in _COMPARING:
        if test(text, given):
            found.append(name)
    return found


def _of_text(text: str) -> list[str]:
    return [name for name, test in _ALONE if test(text, _NO_INPUT)]


_of_a_short_text = lru_cache(1024)(_of_text)
