"""Reading JSON of any size, a value at a time."""

from __future__ import annotations

import itertools
import json
import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import IO, Any

from papayya.cli.files.formats import encodings
from papayya.cli.files.formats.rows import Raw
from papayya.cli.files.formats.source import ROW_CHARS, Source
from papayya.core import jsontext
from papayya.core.errors import Refused

decode = json.JSONDecoder(parse_constant=lambda word: jsontext.tag_float(float(word))).raw_decode
_SPACE = re.compile(r"[\s\ufeff]*")
_CHUNK_CHARS, _MARGIN_CHARS = 256 * 1024, 64
_OUTLINE_LEVELS = 4


class JsonStream:
    """Values from a window on the text, which grows only to hold one of them."""

    def __init__(self, text: IO[str], source: Source) -> None:
        self._text, self._source = text, source
        self._window, self._at, self._line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space; nothing at the end."""
        while True:
            self.skip(_SPACE.match(self._window, self._at).end() - self._at)  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._more():
                return self._window[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def skip(self, count: int) -> None:
        self._line += self._window.count("\n", self._at, self._at + count)
        self._at += count

    def value(self) -> Raw:
        self.peek()
        while True:
            try:
                value, end = decode(self._window, self._at)
                if end + _MARGIN_CHARS < len(self._window) or not self._more():  # a number may have been cut
                    break
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos + _MARGIN_CHARS > len(self._window)
                if not cut or not self._more():
                    self.skip(error.pos - self._at)
                    raise self.broken(error.msg.removesuffix(" at")) from None
            except (ValueError, RecursionError):
                raise Refused(
                    f"Line {self._line} of {self._source.name}: {why_not_json(self._window[self._at :])}"
                ) from None
        text = self._window[self._at : end]
        raw = Raw(self._line, value, encodings.fault(text), text)
        self.skip(len(text))
        return raw

    def elements(self) -> Iterator[None]:
        """Stop before each element of the array that comes next. The caller reads it."""
        self.take("[")
        while not self.take("]"):
            yield
            if not self.take(",") and self.peek() != "]":
                raise self.broken("Expecting ',' or ']'")

    def members(self) -> Iterator[str]:
        """Each key of the object that comes next. The caller reads its value."""
        self.take("{")
        while not self.take("}"):
            if self.peek() != '"':
                raise self.broken("Expecting a key in double quotes")
            key = self.value().value
            if not self.take(":"):
                raise self.broken("Expecting ':'")
            yield key
            if not self.take(",") and self.peek() != "}":
                raise self.broken("Expecting '}'")

    def under(self, path: Sequence[str]) -> Iterator[Raw]:
        """The elements of the array at `path` in the value that comes next."""
        if not path and self.peek() == "[":
            yield from (self.value() for _ in self.elements())
        elif path and self.peek() == "{":
            for key in self.members():
                if key == path[0]:
                    yield from self.under(path[1:])
                else:
                    self.outline()
        else:
            self.outline()

    def outline(self, levels: int = _OUTLINE_LEVELS) -> Any:
        """The value that comes next, of any size, with only the first element of each of its outer arrays."""
        if levels and self.peek() == "{":
            return {key: self.outline(levels - 1) for key in self.members()}
        if self.peek() == "[":
            values = (self.value().value for _ in self.elements())
            first = list(itertools.islice(values, 1))
            deque(values, maxlen=0)
            return first
        return self.value().value

    def broken(self, cause: str) -> Refused:
        where = f"at line {self._line}" if self.peek() else f"at its end, line {self._line}; it may have been cut short"
        return Refused(f"{self._source.name} is not JSON: {cause} {where}. Correct it there.", code="bad_json")

    def _more(self) -> bool:
        held = len(self._window) - self._at
        if held > ROW_CHARS:
            raise self._source.too_long(self._line)
        if more := self._text.read(max(_CHUNK_CHARS, min(held, ROW_CHARS + 1 - held))):
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)


def length_of(text: str) -> int:
    """Of the value that `text` starts with; 0 if it starts with none."""
    try:
        return decode(text)[1]
    except (ValueError, RecursionError):
        return 0


def why_not_json(text: str) -> str:
    try:
        jsontext.loads(text)
    except Refused as error:
        return error.message
    return "This is not one JSON value."
