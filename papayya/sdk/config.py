"""Where Papayya keeps its files, and which server this process talks to. There is no default remote host."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Connection:
    base_url: str
    api_key: str = field(repr=False)


def home() -> Path:
    return Path(os.path.expanduser(os.environ.get("PAPAYYA_HOME") or ".papayya")).absolute()


def connection() -> Connection | None:
    """`PAPAYYA_BASE_URL` and `PAPAYYA_API_KEY`, then `client.json` in the home; None unless both are known.

    The key in the file is only ever sent to the address in the file.
    """
    base_url = os.environ.get("PAPAYYA_BASE_URL", "").strip().rstrip("/")
    api_key = os.environ.get("PAPAYYA_API_KEY", "").strip()
    if not (base_url and api_key):
        saved_url, saved_key = _saved()
        base_url = base_url or saved_url
        if base_url.replace("//localhost", "//127.0.0.1") == saved_url.replace("//localhost", "//127.0.0.1"):
            api_key = api_key or saved_key
    return Connection(base_url, api_key) if base_url and api_key else None


def _saved() -> tuple[str, str]:
    try:
        saved = json.loads((home() / "client.json").read_bytes())
        return saved["base_url"].strip().rstrip("/"), saved["api_key"].strip()
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return "", ""
