"""Which of a file's columns holds each of a command's fields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from papayya.cli.files.cells import payload
from papayya.cli.files.formats.header import fold
from papayya.cli.files.formats.rows import REJECTED
from papayya.core.errors import Refused
from papayya.core.text import clip, suggestion

ABSENT: Any = object()
TAG_PREFIX = "tag."
_MOST_LISTED = 40


class Kind(Enum):
    NAME = auto()  # text that people select by
    TEXT = auto()
    PAYLOAD = auto()  # any value; an empty cell is an empty text
    DETAIL = auto()  # any value; an empty cell is none
    COUNT = auto()
    NUMBER = auto()
    TIME = auto()
    TAGS = auto()  # an object of tags
    TAG = auto()  # the value of the one tag that its column names


@dataclass(frozen=True)
class Layout:
    """What a command reads. A field is written as its names, the preferred one first: `item_id id`."""

    fields: dict[str, Kind]
    telling: tuple[str, ...]  # a row has one of these, which tells it from a wrapper round the rows
    # For `import`, which takes what other tools wrote. It says whether a value belongs to a trace export.
    is_export: Callable[[Any], bool] | None = None
    also_known: tuple[str, ...] = ()  # names that tell a row or a header, and are no field


class Place(NamedTuple):
    field: str
    kind: Kind
    column: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.column, *self.path))

    def find(self, row: dict[str, Any], *, in_table: bool) -> Any:
        value = payload(row[self.column]) if in_table and self.path else row[self.column]
        for key in self.path:
            if type(value) is list and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            elif type(value) is dict and key in value:
                value = value[key]
            else:
                return ABSENT
        return value


class Columns:
    def __init__(self, layout: Layout, maps: Sequence[str]) -> None:
        self._layout = layout
        self._kinds = {names.split()[0]: kind for names, kind in layout.fields.items()}
        self._names = {names.split()[0]: names.split() for names in layout.fields}
        self.mapped = dict(map(self._parse, maps))
        self._kinds |= {field: Kind.TAG for field in self.mapped if field not in self._kinds}
        self._names |= {field: [column] for field, column in self.mapped.items()}
        self.known = {fold(name) for names in self._names.values() for name in names} | {fold(REJECTED)}
        self.known.update(map(fold, layout.also_known))
        self.example: Any = None  # the first row, for advice
        self.seen: dict[str, None] = {}  # the file's first columns, in order
        self.used: dict[Place, None] = {}
        self.places = lru_cache(256)(self._note)

    def is_row(self, value: Any) -> bool:
        return type(value) is dict and any(place.field in self._layout.telling for place in self._find(value))

    def has(self, *fields: str) -> bool:
        return any(place.field in fields for place in self.used)

    def unused(self) -> list[str]:
        used = {place.column for place in self.used}
        return [name for name in self.seen if name not in used]

    def require(self, file: str, field: str, *others: str, advice: str = "") -> None:
        """Refuse a file that has none of these fields."""
        if self.has(field, *others):
            return
        wanted = self.mapped.get(field, field)
        has = f" Its columns are: {listed(self.seen)}." if self.seen else ""
        raise Refused(
            f'{file} has no column "{wanted}".{suggestion(wanted, self.unused())}{has} '
            f"Name the right one with --map {field}={nested(self.example, wanted) or 'COLUMN'}.{advice}",
            code="missing_column",
            column=wanted,
        )

    def _note(self, columns: tuple[str, ...]) -> list[Place]:
        places = self._find(columns)
        self.used |= dict.fromkeys(places)
        if len(self.seen) <= _MOST_LISTED:
            self.seen |= dict.fromkeys(columns)
        return places

    def _find(self, columns: Iterable[str]) -> list[Place]:
        exact = {column: column for column in columns}
        folded = {fold(column): column for column in reversed(exact)}
        taken = {column for field, column in self.mapped.items() if self._kinds[field] is not Kind.TAG}
        places = []
        for field, names in self._names.items():
            for name in names:
                start, *path = name.split(".")
                if column := exact.get(name) or folded.get(fold(name)):
                    if field in self.mapped or column not in taken:
                        places.append(Place(field, self._kinds[field], column))
                elif path and (column := exact.get(start) or folded.get(fold(start))):
                    places.append(Place(field, self._kinds[field], column, tuple(path)))
        for column in exact:
            if (tag := self._tag_field(column)) and tag not in self.mapped:
                places.append(Place(tag, Kind.TAG, column))
        return places

    def _tag_field(self, name: str) -> str | None:
        """`tag.NAME`, however the prefix is spelt. pandas writes `tags.NAME` when it flattens JSON rows."""
        prefix, _, tag = name.partition(".")
        is_tag = "tags" in self._kinds and tag.strip() and fold(prefix) in ("tag", "tags")
        return TAG_PREFIX + tag.strip() if is_tag else None

    def _parse(self, given: str) -> tuple[str, str]:
        name, _, column = (part.strip() for part in given.partition("="))
        if not column:
            raise Refused(f'--map is "{given}". Write it as FIELD=COLUMN, such as --map input=question.')
        if tag := self._tag_field(name):
            return tag, column
        for field, names in self._names.items():
            if fold(name) in map(fold, names):
                return field, column
        hint = f" Did you mean --map {column}={name}?" if column in self._names else suggestion(name, self._names)
        raise Refused(f'--map names "{name}", which is no field.{hint} The fields are: {", ".join(self._names)}.')


def nested(row: Any, key: str) -> str:
    """The path of `key` one level down in a row, such as `response.output`; nothing if it is not there."""
    inner = row.items() if type(row) is dict else ()
    return next((f"{name}.{key}" for name, value in inner if type(value) is dict and key in value), "")


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(clip(name, 40) for name in names[:_MOST_LISTED]) + (" and more" * (len(names) > _MOST_LISTED))
