"""What is said of a release whose code has not changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from papayya.core.text import counted


def retry_notes(versions: Iterable[Mapping[str, Any]]) -> list[str]:
    return [
        f'This is a retry: {counted(entry["retried"], "item")} of "{entry["agent"]}" first ran on the same version, '
        f"{entry['version']}. Some may recover, but if the fault is in the code, it is still there."
        for entry in versions
        if entry.get("retried")
    ]
