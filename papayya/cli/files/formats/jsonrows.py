"""JSON as rows: one value a line, the elements of an array, or values that are printed over many lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from papayya.cli.files.formats import encodings
from papayya.cli.files.formats.rows import Raw
from papayya.cli.files.formats.source import ROW_CHARS, Source
from papayya.core import jsontext
from papayya.core.errors import Refused

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_decode = json.JSONDecoder(parse_constant=lambda word: jsontext.tag_float(float(word))).raw_decode
_SPACE = re.compile(r"[\s\ufeff]*")
_OPENING = re.compile(r"""\s*(\{\s*["'}]|\[\s*[{\["\d\]])""")
_WRAPPER = re.compile(r'\{\s*"[^"\\]*"\s*:\s*(?=\[\s*\{)')
_CHUNK_CHARS, _MARGIN_CHARS = 256 * 1024, 64


def is_json(source: Source) -> bool:
    return source.suffix in (".json", *_LINES_SUFFIXES) or bool(_OPENING.match(source.head))


class JsonRows:
    def __init__(self, source: Source, is_row: Callable[[Any], bool] = lambda value: False) -> None:
        """`is_row` lets `{"data": [row, …]}` be read as its rows, where it would otherwise be one."""
        self._source, self._array_at = source, None
        head = source.head.lstrip()
        first, _, rest = head.replace("\r", "\n").partition("\n")
        first, by_name = first.strip().removesuffix(","), source.suffix in _LINES_SUFFIXES
        length = _length(head)
        self._by_line = True
        if length == len(first) and rest.strip():
            pass
        elif head.startswith("[") and (not by_name or length != len(first) or head[1:].lstrip()[:1] in "{]"):
            self._by_line, self._array_at = False, 0
        elif (found := _WRAPPER.match(head)) and not by_name and _starts_with_row(head[found.end() + 1 :], is_row):
            self._by_line, self._array_at = False, found.end()
        else:
            self._by_line = first != "{" and length in (0, len(first))
        self.format = "JSON Lines" if self._by_line else "JSON"

    def __iter__(self) -> Iterator[Raw]:
        return self._lines() if self._by_line else self._values()

    def _lines(self) -> Iterator[Raw]:
        for line, text in enumerate(self._source.lines(), 1):
            if not (text := text.strip().lstrip("\ufeff")):  # files that were joined have a mark each
                continue
            try:
                value, end = _decode(text)
                if end < len(text) and text[end:] != ",":
                    raise ValueError
                yield Raw(line, value, encodings.fault(text), text[:end])
            except (ValueError, RecursionError):
                yield Raw(line, None, _why(text), text)

    def _values(self) -> Iterator[Raw]:
        with self._source.text() as text:
            stream = _Stream(text, self._source)
            stream.peek()
            if self._array_at is None:
                while stream.peek():
                    yield stream.value()
                    stream.take(",")
                return
            stream.skip(self._array_at)
            while stream.take("["):  # pages that were appended are one array after another
                while not stream.take("]"):
                    yield stream.value()
                    if not stream.take(",") and stream.peek() != "]":
                        raise stream.broken("Expecting ',' or ']'")
            if self._array_at:
                stream.close_object()
            if stream.peek():
                raise stream.broken("Extra data")


class _Stream:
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
                value, end = _decode(self._window, self._at)
                if end + _MARGIN_CHARS < len(self._window) or not self._more():  # a number may have been cut
                    break
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos + _MARGIN_CHARS > len(self._window)
                if not cut or not self._more():
                    self.skip(error.pos - self._at)
                    raise self.broken(error.msg.removesuffix(" at")) from None
            except (ValueError, RecursionError):
                raise Refused(f"Line {self._line} of {self._source.name}: {_why(self._window[self._at :])}") from None
        text = self._window[self._at : end]
        raw = Raw(self._line, value, encodings.fault(text), text)
        self.skip(len(text))
        return raw

    def close_object(self) -> None:
        """Pass the keys that follow the rows in their wrapper."""
        while self.take(",") or self.take(":"):
            self.value()
        if not self.take("}"):
            raise self.broken("Expecting '}'")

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


def _length(text: str) -> int:
    """Of the value that `text` starts with; 0 if it starts with none."""
    try:
        return _decode(text)[1]
    except (ValueError, RecursionError):
        return 0


def _starts_with_row(text: str, is_row: Callable[[Any], bool]) -> bool:
    return bool(_length(text := text.lstrip())) and is_row(_decode(text)[0])


def _why(text: str) -> str:
    try:
        jsontext.loads(text)
    except Refused as error:
        return error.message
    return "This is not one JSON value."
