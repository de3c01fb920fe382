"""The terms of a selection, as a request carries them."""

from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request

from papayya.core.terms import TERMS
from papayya.site.api import pagination

_SCHEMAS: dict[str, Any] = {"ids": {"type": "array", "items": {"type": "string"}}, "switch": {"type": "boolean"}}
# A saved selection may also say how it was made, as `again` and `picked` do.
_FORMS: dict[str, Any] = {"ids": [str], "switch": bool}
SAVED_TERMS = {f"{name}?": _FORMS.get(term.kind, str) for name, term in TERMS.items()} | {"*": Any}


@extend_schema_field(
    {
        "type": "object",
        "additionalProperties": False,
        "properties": {name: _SCHEMAS.get(term.kind, {"type": "string"}) for name, term in TERMS.items()},
    }
)
class Terms(serializers.DictField):
    """The same names as the filters of `GET /items/`. `cohorts.select` checks them."""

    def to_internal_value(self, data: Any) -> Any:
        return data if isinstance(data, dict) else self.fail("not_a_dict", input_type=type(data).__name__)


def in_query(request: Request) -> dict[str, Any]:
    return {name: value for name, value in request.query_params.items() if name not in pagination.PARAMETERS}
