"""A span, in the one form that every encoding and every export is read into."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from papayya.core.errors import Refused

MOST_SPANS = 100_000  # in one request
Attributes = dict[str, Any]

_MERGED_EVENTS = (
    "exception",
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
CHOICE = "gen_ai.choice"
MESSAGE_EVENTS = (*(f"gen_ai.{role}.message" for role in ("system", "user", "assistant", "tool")), CHOICE)
READ_EVENTS = (*_MERGED_EVENTS, *MESSAGE_EVENTS)
ERROR = 2  # a status code
KNOWS_REMOTE, REMOTE = 0x100, 0x200  # flags
BAD_IDS = "A span needs a traceId of 32 hex digits and a spanId of 16, not all zero."
_CALLED_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
_IDS = re.compile("(?!0{32})[0-9a-f]{32} (?!0{16})[0-9a-f]{16} ([0-9a-f]{16})?")


@dataclass(slots=True)
class Span:
    trace: str  # ids are lower-case hex
    id: str
    parent: str
    name: str
    start: int  # nanoseconds; 0 when it was not given
    end: int
    remote: bool  # its parent is in another process, which may never report to us
    failure: str | None  # the status message of a span that failed
    attributes: Attributes  # with those of `READ_EVENTS`
    resource: Attributes = field(default_factory=dict)
    dropped: bool = False  # the sender's limit on the number of attributes, or of message events, removed some
    unreadable: str = ""  # why its attributes could not be read

    @property
    def fault(self) -> str:
        """Why it cannot be stored; empty when it can."""
        return self.unreadable or ("" if _IDS.fullmatch(f"{self.trace} {self.id} {self.parent}") else BAD_IDS)


def add_event(attributes: Attributes, name: str, own: Attributes) -> None:
    """Messages are listed under `events`, where Pydantic AI and Logfire have them too."""
    if name in _MERGED_EVENTS:
        attributes.update(own)
    elif type(events := attributes.setdefault("events", [])) is list:
        events.append(own | {"event.name": name})


def check_count(spans: int) -> None:
    if spans > MOST_SPANS:
        message = f"The request has {spans:,} spans. Send at most {MOST_SPANS:,} at a time."
        raise Refused(message, code="too_large", status=413)


def parent_id(id: str) -> str:
    return id if id.strip("0") else ""


def is_remote(flags: int, kind: Any) -> bool:
    return bool(flags & REMOTE) if flags & KNOWS_REMOTE else kind in _CALLED_KINDS
