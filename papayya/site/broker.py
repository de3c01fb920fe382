"""TLS to Redis. Celery and the cache read the same URL through two libraries, whose defaults and spellings differ."""

from __future__ import annotations

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from kombu.utils.url import parse_url


def cache_connection(url: str) -> tuple[str, dict[str, Any]]:
    """The location and the options with which the cache connects exactly as the broker does."""
    parts = urlsplit(url)
    others = [(name, value) for name, value in parse_qsl(parts.query) if not name.startswith("ssl_")]
    return parts._replace(query=urlencode(others)).geturl(), _tls_options(url)


def is_unverified(url: str) -> bool:
    options = _tls_options(url)
    return options.get("ssl_cert_reqs") == ssl.CERT_NONE or options.get("ssl_check_hostname") is False


def _tls_options(url: str) -> dict[str, Any]:
    if not url.startswith("rediss:"):
        return {}
    return parse_url(url).get("ssl") or {"ssl_cert_reqs": ssl.CERT_NONE}  # kombu's default
