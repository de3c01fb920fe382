"""A selection's terms as an address, and as a command."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from papayya.core.text import flag_of


def feed_url(**terms: Any) -> str:
    return _url("admin:ledger_item_changelist", terms)


def cohort_url(**terms: Any) -> str:
    return _url("admin:recovery_preview_cohort", terms)


def pull_command(terms: Mapping[str, Any]) -> str:
    words = ["papayya", "pull"]
    for name, value in terms.items():
        flag = flag_of(name)
        words += [flag] if value is True else [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    return shlex.join(words)


def _url(name: str, terms: Mapping[str, Any]) -> str:
    query = urlencode({term: "true" if value is True else value for term, value in terms.items() if value}, safe=":")
    return reverse(name) + (f"?{query}" if query else "")
