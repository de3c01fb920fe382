from __future__ import annotations

from typing import Any

from django.contrib.auth.models import AnonymousUser
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions
from rest_framework.request import Request

from papayya.ledger.keys import find_key


class KeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> Any:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        secret = request.headers.get("X-Api-Key") or (bearer if scheme.lower() == "bearer" else "")
        if not secret:
            raise exceptions.NotAuthenticated("Send an API key as X-Api-Key, or as Authorization: Bearer.")
        key = find_key(secret.strip())
        if key is None:
            raise exceptions.AuthenticationFailed("The API key is unknown or revoked. Create a new one in the admin.")
        return AnonymousUser(), key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeySchemes(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = ["header", "bearer"]

    def get_security_requirement(self, auto_schema: Any) -> Any:
        return [{name: []} for name in self.name]

    def get_security_definition(self, auto_schema: Any) -> Any:
        return [{"type": "apiKey", "in": "header", "name": "X-Api-Key"}, {"type": "http", "scheme": "bearer"}]
