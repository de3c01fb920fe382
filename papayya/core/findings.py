"""A finding: the result of one of the user's checks on one item."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Required, TypedDict, cast

from papayya.core.record import Llm

PASSED, FOUND, ERROR, UNREADABLE = RESULTS = ("passed", "found", "error", "unreadable")
REASON_CHARS = 2_000


class Finding(TypedDict, total=False):
    check: Required[str]
    version: str  # left out when the code declares no such check
    result: Required[str]  # one of RESULTS
    reason: str
    calls: list[Llm]  # the model calls that the check made


def findings_of(record: Mapping[str, Any]) -> dict[str, Finding]:
    """Those that were made right after the item ran, by the check's name. A sender may put anything under the key."""
    listed: Any = record.get("findings")
    return {
        each["check"]: cast(Finding, each)
        for each in (listed if isinstance(listed, list) else ())
        if isinstance(each, Mapping) and each.get("result") in RESULTS
        if all(type(each.get(key, "")) is str for key in ("version", "reason")) and type(each.get("check")) is str
    }
