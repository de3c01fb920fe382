"""A text column that takes little room on either database. PostgreSQL compresses long values by itself."""

from __future__ import annotations

from typing import Any

from django.db import connection, models
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from papayya.core import compression


def compact(text: str) -> str | bytes:
    """As a `CompressedText` stores it."""
    is_long = len(text) >= compression.SMALLEST
    return compression.compress(text.encode()) if is_long and connection.vendor == "sqlite" else text


class CompressedText(models.TextField):
    """On SQLite, a long value is a zstd blob. Filter it through `__whole`, as in `text__whole__has`."""

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        return compact(value) if type(value) is str else value

    def from_db_value(self, value: Any, *_: Any) -> Any:
        return _decompressed(value) if type(value) is bytes else value


@CompressedText.register_lookup
class Whole(models.Transform):
    lookup_name, template, output_field = "whole", "%(expressions)s", models.TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "IIF(TYPEOF(%(expressions)s) = 'blob', DECOMPRESSED(%(expressions)s), %(expressions)s)"
        return self.as_sql(compiler, connection, template=template, **extra)


@receiver(connection_created)
def _add_function(connection: Any, **_: Any) -> None:
    if connection.vendor == "sqlite":
        connection.connection.create_function("DECOMPRESSED", 1, _decompressed, deterministic=True)


def _decompressed(value: bytes) -> str:
    return compression.decompress(value).decode()
