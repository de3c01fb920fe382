"""JSON as rows: one value a line, the elements of an array, or values that are printed over many lines."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from papayya.cli.files.formats import encodings
from papayya.cli.files.formats.jsonstream import JsonStream, decode, length_of, why_not_json
from papayya.cli.files.formats.rows import Raw
from papayya.cli.files.formats.source import Source
from papayya.core.errors import Refused

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_OPENING = re.compile(r"""\s*(\{\s*["'}]|\[\s*[{\["\d\]])""")
_WRAPPER = re.compile(r'\{\s*"([^"\\]*)"\s*:\s*\[\s*(?=\{)')


def is_json(source: Source) -> bool:
    return source.suffix in (".json", *_LINES_SUFFIXES) or bool(_OPENING.match(source.head))


class JsonRows:
    def __init__(
        self,
        source: Source,
        wraps: Callable[[str, Any], bool] = lambda key, first: False,
        path: Sequence[str] | None = None,
    ) -> None:
        """The rows are in the array at `path`, if it is given. Otherwise `wraps` lets `{"data": [row, …]}` be read as
        its rows, where it would be one."""
        self._source, self.path = source, path
        head = source.head.lstrip()
        first, _, rest = head.replace("\r", "\n").partition("\n")
        first, by_name = first.strip().removesuffix(","), source.suffix in _LINES_SUFFIXES
        length = length_of(head)
        self._by_line, self._several = False, length == len(first) and bool(rest.strip())
        if path is not None:
            pass
        elif self._several:
            self._by_line = True
        elif head.startswith("[") and (not by_name or length != len(first) or head[1:].lstrip()[:1] in "{]"):
            self.path = ()
        elif (found := _WRAPPER.match(head)) and not by_name and _starts_with_row(head, found, wraps):
            self.path = (found[1],)
        else:
            self._by_line = first != "{" and length in (0, len(first))
        self.format = "JSON Lines" if self._by_line else "JSON"

    def __iter__(self) -> Iterator[Raw]:
        return self._lines() if self._by_line else self._values()

    def lone_object(self) -> dict[str, Any] | None:
        """If the file is one object, and that is its only row: the object in outline."""
        if self.path is None and not self._several and self._source.head.lstrip().startswith("{"):
            with self._source.text() as text, suppress(Refused):  # reading its rows will say what is wrong
                stream = JsonStream(text, self._source)
                outline = stream.outline()
                return None if stream.peek() else outline
        return None

    def _lines(self) -> Iterator[Raw]:
        for line, text in enumerate(self._source.lines(), 1):
            if not (text := text.strip().lstrip("\ufeff")):  # files that were joined have a mark each
                continue
            try:
                value, end = decode(text)
                if end < len(text) and text[end:] != ",":
                    raise ValueError
                yield Raw(line, value, encodings.fault(text), text[:end])
            except (ValueError, RecursionError):
                yield Raw(line, None, why_not_json(text), text)

    def _values(self) -> Iterator[Raw]:
        with self._source.text() as text:
            stream = JsonStream(text, self._source)
            if self.path is None:
                while stream.peek():
                    yield stream.value()
                    stream.take(",")
                return
            while stream.peek() == ("{" if self.path else "["):  # pages that were appended follow one another
                yield from stream.under(self.path)
            if stream.peek():
                raise stream.broken("Extra data")


def lists_in(outline: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The path of each list of objects, with its first element."""
    for key, value in outline.items():
        if type(value) is dict:
            yield from lists_in(value, (*path, key))
        elif type(value) is list and value and type(value[0]) is dict:
            yield (*path, key), value[0]


def _starts_with_row(head: str, opening: re.Match[str], wraps: Callable[[str, Any], bool]) -> bool:
    return bool(length_of(rest := head[opening.end() :])) and wraps(opening[1], decode(rest)[0])
