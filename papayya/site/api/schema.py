"""The OpenAPI schema states each operation's key scope and the form of its errors."""

from __future__ import annotations

import inspect
from typing import Any

from drf_spectacular.openapi import AutoSchema

from papayya.site.api.documents import Named, described

_PART = (str, {"term": str, "value": Any}, {"time": str})  # of a message that names parameters
PROBLEM = Named(
    "Problem",
    {"code": str, "message": str, "message_parts?": [_PART], "field?": str, "limit?": int, "total?": int, "*": Any},
)
ERROR_BODY = Named("ErrorBody", {"error": PROBLEM})


class Schema(AutoSchema):
    def get_description(self) -> str:  # type: ignore[override]
        """The action's docstring. A view's own describes its list, and nothing else."""
        view: Any = self.view
        own = getattr(view, view.action).__doc__
        return inspect.cleandoc(own or (view.action == "list" and type(view).__doc__) or "")

    def get_override_parameters(self) -> list[Any]:
        view: Any = self.view
        query = view.query_serializers.get(view.action)
        return [query] if query else []

    def get_filter_backends(self) -> list[Any]:
        view: Any = self.view
        return super().get_filter_backends() if view.action == "list" else []

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation is not None:
            view: Any = self.view
            scope = operation["x-key-scope"] = view.scopes[view.action]
            operation["description"] = f"{operation.get('description', '')}\n\nKey scope: `{scope}`.".strip()
            content = {"application/json": {"schema": described(ERROR_BODY, self.registry)}}
            operation["responses"].setdefault("4XX", {"description": "Refused; nothing changed.", "content": content})
            operation["responses"]["5XX"] = {"description": "The server failed.", "content": content}
        return operation
