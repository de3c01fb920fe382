from __future__ import annotations

from typing import Any

from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.errors import Refused

PARAMETERS = ("cursor", "limit", "total")


class Pages(CursorPagination):
    """Newest first, unless the view sets `page_order`. Counting is left out until `?total=true` asks for it."""

    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1_000

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        return (getattr(view, "page_order", "-pk"),)

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        self.total = queryset.count() if request.query_params.get("total", "").lower() == "true" else None
        try:
            return super().paginate_queryset(queryset, request, view)
        except (ValueError, OverflowError):
            raise Refused("The cursor is not valid. Take it from the `next` link of the page before.") from None

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link(), "total": self.total})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {
            "results": schema,
            "next": {"type": "string", "nullable": True},
            "total": {"type": "integer", "nullable": True},
        }
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        total = {"name": "total", "in": "query", "description": "Count all results.", "schema": {"type": "boolean"}}
        return [*super().get_schema_operation_parameters(view), total]
