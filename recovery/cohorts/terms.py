"""The terms of a selection, as a request carries them."""

from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request

from papayya.site.api import pagination
from recovery.cohorts.filters import CohortFilter, FlagFilter, IdsFilter


def _schema_of(term: Any) -> dict[str, Any]:
    if isinstance(term, IdsFilter):
        return {"type": "array", "items": {"type": "string"}}
    return {"type": "boolean" if isinstance(term, FlagFilter) else "string"}


@extend_schema_field(
    {
        "type": "object",
        "additionalProperties": False,
        "properties": {name: _schema_of(term) for name, term in CohortFilter.base_filters.items()},
    }
)
class Terms(serializers.DictField):
    """The same names as the filters of `GET /items/`. `cohorts.select` checks them."""

    def to_internal_value(self, data: Any) -> Any:
        return data if isinstance(data, dict) else self.fail("not_a_dict", input_type=type(data).__name__)


def in_query(request: Request) -> dict[str, Any]:
    return {name: value for name, value in request.query_params.items() if name not in pagination.PARAMETERS}
