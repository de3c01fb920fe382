"""Write many rows in one statement. `bulk_create` would build a model and an SQL fragment for each."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connection, connections, models

from papayya.ledger.models.lookups import hex_of

Row = Mapping[str, Any]  # by attribute name, such as `agent_id`; all rows of one call have the same keys
_GROUP = 64  # rows in one SQLite statement


def insert_rows(model: type[models.Model], rows: Sequence[Row]) -> None:
    """Columns that the rows lack get their field's default. A callable one is called for each row."""
    if not rows:
        return
    fields = [f for f in model._meta.concrete_fields if f.attname in rows[0] or not isinstance(f, models.AutoField)]
    target = f"{_quote(model._meta.db_table)} ({', '.join(_quote(field.column) for field in fields)})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for values in _values(fields, rows):
                    copy.write_row(values)
        else:
            cells = ", ".join(f"column{at}" for at in range(1, len(fields) + 1))
            start, end = f"INSERT INTO {target} SELECT * FROM ", f" WHERE coalesce({cells}, NULL) IS NOT NULL"
            _in_groups(cursor, start, end, list(_values(fields, rows)))


def next_keys(model: type[models.Model], count: int) -> Sequence[int]:
    """Primary keys for rows that this transaction will insert, so that the rows which point at them can go first."""
    if not count:
        return []
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            sequence = "(SELECT pg_get_serial_sequence(%s, 'id')::regclass)"
            cursor.execute(f"SELECT array_agg(nextval({sequence})) FROM generate_series(1, %s)", [table, count])
            return cursor.fetchone()[0]
        cursor.execute("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = %s", [table])
        (first,) = cursor.fetchone()  # no other transaction can take it, as SQLite has one writer
        return range(first, first + count)


def update_rows(model: type[models.Model], rows: Sequence[Row]) -> None:
    """Each row holds its primary key, and the columns to set."""
    if not rows:
        return
    key = model._meta.pk
    fields = [field for field in model._meta.concrete_fields if field.attname in rows[0] and field is not key]
    table, columns, pk = _quote(model._meta.db_table), [_quote(field.column) for field in fields], _quote(key.column)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # it would parse and plan a statement for each row
            if renamed := {field.db_column: field.attname for field in fields if field.db_column}:
                rows = [{**row, **{column: row[name] for column, name in renamed.items()}} for row in rows]
            cursor.execute(
                f"UPDATE {table} SET {', '.join(f'{column} = sent.{column}' for column in columns)} "
                f"FROM json_populate_recordset(NULL::{table}, %s) sent WHERE {table}.{pk} = sent.{pk}",
                [json.dumps(rows, default=_as_text)],
            )
        else:
            changes = ", ".join(f"{column} = sent.column{at}" for at, column in enumerate(columns, 2))
            start, end = f"UPDATE {table} SET {changes} FROM ", f" sent WHERE {table}.{pk} = sent.column1"
            _in_groups(cursor, start, end, list(_values([key, *fields], rows)))


def insert_selected(model: type[models.Model], columns: Sequence[str], selected: models.QuerySet[Any, Any]) -> int:
    """`INSERT … SELECT`, so that the rows never pass through Python. `selected` is a `values_list` in that order."""
    try:
        select, parameters = selected.query.sql_with_params()
    except EmptyResultSet:  # as for `pk__in=[]`
        return 0
    with connection.cursor() as cursor:
        names = ", ".join(map(_quote, columns))
        cursor.execute(f"INSERT INTO {_quote(model._meta.db_table)} ({names}) {select}", parameters)
        return cursor.rowcount


def _in_groups(cursor: Any, start: str, end: str, rows: list[tuple[Any, ...]]) -> None:
    """Run an SQLite statement, with `rows` as a table between `start` and `end`. Rows of nulls fill the last group.

    Each run gives up the interpreter, and waits for it behind any busy thread while it holds the write lock.
    Groups are of one size, since the connection keeps each statement that it has prepared.
    """
    size, width = _GROUP if len(rows) >= _GROUP // 4 else 1, len(rows[0])
    rows += [(None,) * width] * (-len(rows) % size)
    marks = ", ".join([f"({', '.join(['%s'] * width)})"] * size)
    groups = [tuple(chain.from_iterable(rows[at : at + size])) for at in range(0, len(rows), size)]
    cursor.executemany(f"{start}(VALUES {marks}){end}", groups)


def _values(fields: Sequence[Any], rows: Sequence[Row]) -> Iterator[tuple[Any, ...]]:
    columns: list[Iterable[Any]] = []
    for field in fields:
        values: Iterable[Any]
        if field.attname in rows[0]:
            values = map(itemgetter(field.attname), rows)
        elif field.has_default() and callable(field.default):
            values = [field.get_default() for _ in rows]
        else:
            columns.append(repeat(field.get_db_prep_save(field.get_default(), connection), len(rows)))
            continue
        adapt = _adapter(field)
        columns.append([None if value is None else adapt(value) for value in values] if adapt else values)
    return zip(*columns, strict=True)


def _adapter(field: Any) -> Callable[[Any], Any] | None:
    kind = (field.target_field if field.is_relation else field).get_internal_type()
    if kind not in ("DateTimeField", "UUIDField", "JSONField", "DecimalField") and not hasattr(field, "from_db_value"):
        return None
    database = connections[DEFAULT_DB_ALIAS]  # `connection` is a proxy that costs a lookup a call
    if kind in ("DateTimeField", "UUIDField") and database.vendor == "postgresql":
        return None
    if kind == "UUIDField":
        return hex_of
    if kind == "DateTimeField":
        return lambda value: value.astimezone(UTC).isoformat(" ")[:-6]
    return lambda value: field.get_db_prep_save(value, database)


def _as_text(value: Any) -> str:
    return f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)


def _quote(name: Any) -> str:
    return connection.ops.quote_name(name)
