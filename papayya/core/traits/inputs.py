"""The traits that compare an answer with the item's input."""

from __future__ import annotations

import unicodedata
from collections import Counter
from functools import cache, cached_property
from typing import Any

from papayya.core.answers import nodes_of

_SHORTEST_ECHO = 20  # characters; a name or a label is rightly copied
_FEWEST_LETTERS = 4
_READ = 2_000  # characters at the ends of an answer, whose script is looked at
_SAME = {"HIRAGANA": "KANA", "KATAKANA": "KANA", "KATAKANA-HIRAGANA": "KANA", "IDEOGRAPHIC": "CJK"}
_SAME |= dict.fromkeys(("MODIFIER", "COMBINING", "CARON", "SPACE"), "")


class Input:
    """An item's input, read once for all of its answers."""

    def __init__(self, value: Any = None) -> None:
        self.texts = [value] if type(value) is str else [v for _, v in nodes_of(value, str) if type(v) is str]
        self.is_ascii = all(map(str.isascii, self.texts))
        self.main = max(self.texts, key=len, default="").strip()

    @cached_property
    def scripts(self) -> Counter[str]:
        return _scripts("".join(self.texts))


def echoes(text: str, given: Input) -> bool:
    """It holds the input's longest text and little else, or it is half of that text or more."""
    main = given.main
    if len(main) < _SHORTEST_ECHO or not 0.5 * len(main) <= len(text) <= 2 * len(main):
        return len(main) >= _SHORTEST_ECHO and text.startswith(main)
    return main in text or (len(text) >= _SHORTEST_ECHO and text in main)


def is_in_another_script(text: str, given: Input) -> bool:
    """A word is enough for a script that the input lacks. Formulas bring Greek into text of any language, so that
    must be a tenth of the letters. Names and code bring Latin, so that must be nearly all of them."""
    if (given.is_ascii and text.isascii()) or given.scripts.total() < _FEWEST_LETTERS:
        return False
    letters = _scripts(text if len(text) <= _READ else text[: _READ // 2] + text[-_READ // 2 :])
    greek = max(_FEWEST_LETTERS, 0.1 * letters.total())
    for script, count in letters.items():
        if script == "LATIN":
            is_prose = count >= 20 and " " in text and count >= 0.95 * letters.total()
            if is_prose and given.scripts[script] < 0.2 * given.scripts.total():
                return True
        elif not given.scripts[script] and count >= (greek if script == "GREEK" else 2):
            is_japanese = {script, *given.scripts} >= {"KANA", "CJK"} and script == "CJK"
            if not is_japanese:
                return True
    return False


def _scripts(text: str) -> Counter[str]:
    found = Counter[str]()
    for character, count in Counter(text).items():
        if character.isalpha() and (script := _script(character)):
            found[script] += count
    return found


@cache
def _script(letter: str) -> str:
    """Signs that are made of a letter, such as that of the real numbers, count as the letter."""
    word = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], " ").partition(" ")[0]
    return _SAME.get(word, word)
