"""Messages that name a term, such as `since`, as data. Each surface words the term, and leaves all other text alone."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any

from papayya.core.text import flag_of
from papayya.core.times import iso

Part = str | dict[str, Any]  # text, or what `term` or `moment` returns; JSON, so it can be sent and stored
Wording = Callable[[str, Any], str]  # from a term's name and value


def term(name: str, value: object = None) -> Part:
    """A term by its name in the API. With `value` it is to be set to that, and True turns a switch on."""
    return {"term": name, "value": value}


def moment(at: datetime | str) -> Part:
    return {"time": at if isinstance(at, str) else iso(at)}


def as_flag(name: str, value: Any) -> str:
    return flag_of(name) if value is None or value is True else f"{flag_of(name)} {value}"


def as_parameter(name: str, value: Any) -> str:
    return name if value is None else f"{name}={'true' if value is True else value}"


class Message(str):
    """Text that keeps its parts. As a plain string, it reads as the command line words it."""

    parts: list[Part]

    def __new__(cls, *parts: Part) -> Message:
        flat = [inner for part in parts for inner in getattr(part, "parts", [part])]
        message = super().__new__(cls, worded(flat))
        message.parts = flat
        return message


def worded(message: str | list[Part], wording: Wording = as_flag, time: Callable[[str], str] = str) -> str:
    """A `Message`, or its stored parts, for one surface. Plain text comes back as it is."""
    parts = message if isinstance(message, list) else getattr(message, "parts", [str(message)])
    return "".join(
        p if isinstance(p, str) else time(p["time"]) if "time" in p else wording(p["term"], p["value"]) for p in parts
    )
