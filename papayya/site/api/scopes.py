from __future__ import annotations

from typing import Any

from rest_framework import permissions
from rest_framework.request import Request


class HasScope(permissions.BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        key: Any = request.auth
        if key is None:
            return False
        scope = view.scopes.get(view.action)
        if scope is None:  # a method that the route does not have; the answer is 405
            return view.action in (None, "metadata")
        self.message = f'This key lacks the "{scope}" scope. Use a key that has it.'
        self.code = "missing_scope"
        return scope in key.scopes
