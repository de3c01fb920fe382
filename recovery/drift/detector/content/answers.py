"""A step's answers as the detector reads them, from the lines of an item's search document."""

from __future__ import annotations

import zlib
from collections.abc import Container
from typing import NamedTuple

from papayya.core.expressions.document import LINE, PATH, TEXT, VALUE
from papayya.core.paths import is_data_key

_LINES = 200  # of a step
_HEAD, _TAIL = 1_500, 500  # the characters of a text that are read
_SHORT = 60  # a longer text has phrases, and is no value
_ELEMENTS = 8  # the values that are read at one path
_NINES_COMPLEMENT = str.maketrans("0123456789", "9876543210")
_CHECKSUM = 9  # characters before a text


class Answers(NamedTuple):
    lines: list[str]  # each a path, VALUE and the value's spelling

    @property
    def text(self) -> str:
        return TEXT.join([line.partition(TEXT)[2] for line in self.lines if TEXT in line])[: 2 * (_HEAD + _TAIL)]

    def is_null(self, path: str) -> bool:
        return f"{path}{VALUE}=null" in self.lines

    def values(self, paths: Container[str]) -> dict[str, dict[str, float | None]]:
        """By path and then by bucket, with the value if it is a number. Dates and ids are left out."""
        found: dict[str, dict[str, float | None]] = {}
        for line in self.lines:
            path, _, spelling = line.partition(VALUE)
            if len(spelling) > _SHORT + _CHECKSUM or spelling == "=null" or (path and path not in paths):
                continue
            text = spelling[_CHECKSUM:]
            if spelling[0] not in "#=" and (not text.strip() or (len(text) > 5 and is_data_key(text))):
                continue
            if len(values := found.setdefault(path, {})) < _ELEMENTS:
                values[bucket_of(spelling)] = number_of(spelling) if spelling[0] == "#" else None
        return found


def answers_by_label(document: str) -> dict[str, Answers]:
    found: dict[str, Answers] = {}
    for whole in document.split(LINE)[1:-1]:
        label, _, line = whole.partition(PATH)
        if label not in found:
            found[label] = Answers([])
        if len(lines := found[label].lines) < _LINES:
            lines.append(line if len(line) <= _HEAD + _TAIL else line[:_HEAD] + TEXT + line[-_TAIL:])
    return found


def bucket_of(spelling: str) -> str:
    return f"{zlib.crc32(spelling.encode()) & 0xFFFF:04x}"


def number_of(spelling: str) -> float:
    """Undo the document's sortable spelling: a sign, four digits of exponent, the digits, and an end."""
    sign, size = spelling[1], spelling[2:-1]
    if sign == "1":
        return 0.0
    size = size if sign == "2" else size.translate(_NINES_COMPLEMENT)
    return float(f"{'-' * (sign == '0')}0.{size[4:] or 1}e{int(size[:4]) - 4_999}")
