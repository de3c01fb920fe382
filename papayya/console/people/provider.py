"""django-allauth imports this when the login page is first drawn, and its HTTP and cryptography libraries with it."""

from __future__ import annotations

from hashlib import sha256
from typing import Any

from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider


class Provider(OpenIDConnectProvider):
    def extract_uid(self, data: dict[str, Any]) -> str:
        """ISSUER:SUBJECT, as digests. A subject is unique only at its issuer, and a team may change to another."""
        issuer = data.get("id_token", {}).get("iss", self.server_url)
        return ":".join(sha256(part.encode()).hexdigest() for part in (issuer, super().extract_uid(data)))
