"""An OpenID Connect provider on loopback."""

from contextlib import contextmanager

import environ
import httpx
import pytest
from oidc_provider_mock import run_server_in_thread

from papayya.site import signon


def configure(settings, issuer, **more):
    """The settings that these variables give a server."""
    variables = {"ISSUER": issuer, "CLIENT_ID": "papayya", "CLIENT_SECRET": "dummy", "NAME": "Staff login"} | more
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(f"PAPAYYA_OIDC_{name}", value)
        settings.SOCIALACCOUNT_PROVIDERS = signon.providers(environ.Env())


@contextmanager
def provider(settings):
    """A client of a new provider, which the server is set to use."""
    with run_server_in_thread() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        patch.setenv("no_proxy", "127.0.0.1")
        configure(settings, issuer := f"http://127.0.0.1:{server.server_port}")
        with httpx.Client(base_url=issuer, trust_env=False, verify=False) as client:
            yield client
