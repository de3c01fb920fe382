"""Two lookups that Django lacks."""

from __future__ import annotations

import re
import uuid
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import models

_DIGITS = re.compile("[0-9a-f]{32}")


@models.ForeignObject.register_lookup
@models.UUIDField.register_lookup
@models.IntegerField.register_lookup
class Among(models.Lookup):
    """`__in` for a batch of integers or UUIDs, sent as one parameter.

    Django and the driver spend more on a thousand parameters than the database does on the query.
    """

    lookup_name = "among"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, parameters = self.process_lhs(compiler, connection)
        is_uuid = isinstance(self.lhs.output_field, models.UUIDField)
        keys = ",".join(f'"{hex_of(key)}"' if is_uuid else str(int(key)) for key in self.rhs)
        if not keys:
            raise EmptyResultSet
        if connection.vendor == "postgresql":
            return f"{column} = ANY(%s::{'uuid' if is_uuid else 'bigint'}[])", (*parameters, f"{{{keys}}}")
        return f"{column} IN (SELECT value FROM json_each(%s))", (*parameters, f"[{keys}]")


@models.TextField.register_lookup
class Has(models.Lookup):
    """`__contains`, which on SQLite would ignore the case of ASCII letters."""

    lookup_name = "has"

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        (column, before), (text, after) = self.process_lhs(compiler, connection), self.process_rhs(compiler, connection)
        return f"{'STRPOS' if connection.vendor == 'postgresql' else 'INSTR'}({column}, {text}) > 0", (*before, *after)


def hex_of(key: uuid.UUID | str) -> str:
    digits = key.hex if isinstance(key, uuid.UUID) else key.replace("-", "")
    return digits if _DIGITS.fullmatch(digits) else uuid.UUID(digits).hex
