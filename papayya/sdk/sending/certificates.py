"""Which certificates the SDK and the CLI trust."""

from __future__ import annotations

import os
import ssl

ADVICE = "If a private authority signed its certificate, set SSL_CERT_FILE to that authority's PEM file"


def trusted() -> ssl.SSLContext:
    """What SSL_CERT_FILE and SSL_CERT_DIR name. With neither, the system's, and certifi's for a system with none."""
    context = ssl.create_default_context()
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        import certifi  # it takes 20 ms, which a command that speaks plain HTTP is spared

        context.load_verify_locations(certifi.where())
    return context


def is_distrust(error: BaseException) -> bool:
    return "CERTIFICATE_VERIFY_FAILED" in str(error)  # httpx and urllib each wrap the cause in their own way
