"""The OpenID Connect provider that the environment names, as django-allauth's settings."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

PROVIDER = "sign-on"
_OURS = {"provider_class": "papayya.console.people.provider.Provider"}


def providers(env: Any) -> dict[str, Any]:
    issuer, client, secret = (
        env.str(f"PAPAYYA_OIDC_{name}", "").strip() for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")
    )
    if not (issuer or client or secret):
        return {"openid_connect": _OURS}
    if not (issuer and client and secret):
        raise ImproperlyConfigured(
            "sign-on needs PAPAYYA_OIDC_ISSUER, PAPAYYA_OIDC_CLIENT_ID and PAPAYYA_OIDC_CLIENT_SECRET"
        )
    address = urlsplit(issuer)
    # Only TLS shows that a token came from the provider.
    if address.scheme != "https" and (
        address.scheme != "http" or address.hostname not in ("127.0.0.1", "localhost", "::1")
    ):
        raise ImproperlyConfigured("PAPAYYA_OIDC_ISSUER must start with https://")
    app = {
        "provider_id": PROVIDER,
        "name": env.str("PAPAYYA_OIDC_NAME", "") or address.hostname,
        "client_id": client,
        "secret": secret,
        "settings": {"server_url": issuer.rstrip("/"), "oauth_pkce_enabled": True},
    }
    return {"openid_connect": _OURS | {"APPS": [app]}}
