"""A reply's bytes as JSON, and back. The record holds the JSON, so that it can be read, searched and redacted."""

from __future__ import annotations

import base64
import re
import struct
from typing import Any
from zlib import crc32

from papayya.core import jsontext
from papayya.core.errors import Refused

_LINE_END = re.compile(r"\r\n|\r|\n")
_DONE = "[DONE]"


def read(data: bytes, content_type: str) -> tuple[Any, dict[str, Any]]:
    """The value, which for a stream is its list of events, and what `write` needs beside it."""
    if "amazon.eventstream" in content_type:
        return _read_frames(data), {"form": "frames"}
    text = data.decode(errors="replace")
    if "event-stream" in content_type:
        return _read_events(text)
    if "ndjson" in content_type or type(value := _json(text)) is str:
        lines = [_json(line) for line in text.split("\n") if line.strip()]
        if "ndjson" in content_type or (lines and type(lines[0]) is dict):
            return lines, {"form": "lines"}
    return value, {}


def write(value: Any, wire: dict[str, Any]) -> bytes:
    form = wire.get("form")
    if form == "frames":
        return b"".join(map(_frame, value))
    if form == "lines":
        return "".join(f"{jsontext.dumps(line)}\n" for line in value).encode()
    if form == "events":
        events = zip(wire.get("names") or [""] * len(value), value, strict=False)
        text = "".join(f"event: {name}\n" * bool(name) + f"data: {_text(event)}\n\n" for name, event in events)
        return (text + f"data: {_DONE}\n\n" * bool(wire.get("done"))).encode()
    return _text(value).encode()


def _json(text: str) -> Any:
    try:
        return jsontext.loads_shallow(text)
    except Refused:
        return text


def _text(value: Any) -> str:
    return value if type(value) is str else jsontext.dumps(value)


def _read_events(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Server-sent events."""
    events, names, name, data, done = [], [], "", [], False
    for line in [*_LINE_END.split(text), ""]:
        field, _, rest = line.partition(":")
        if field == "data":
            data.append(rest.removeprefix(" "))
        elif field == "event":
            name = rest.strip()
        elif not line and data:
            if not (done := data == [_DONE]):
                events.append(_json("\n".join(data)))
                names.append(name)
            name, data = "", []
    return events, {"form": "events", "done": done} | ({"names": names} if any(names) else {})


def unwrapped(payload: Any) -> Any:
    """Bedrock's `invoke-with-response-stream` wraps each of the model's own events in base64."""
    return _json((payload if type(payload) is bytes else base64.b64decode(payload)).decode(errors="replace"))


def _read_frames(data: bytes) -> list[Any]:
    """AWS's binary event stream, as boto3 gives it: `{event type: payload}`. All of Bedrock's headers are text."""
    events, start = [], 0
    while start + 12 <= len(data):
        size, head = struct.unpack_from(">II", data, start)
        if not 16 <= size <= len(data) - start:
            break
        headers, at = {}, start + 12
        while at < start + 12 + head:
            name, at = data[at + 1 : at + 1 + data[at]].decode(), at + data[at] + 2
            (length,) = struct.unpack_from(">H", data, at)
            headers[name], at = data[at + 2 : at + 2 + length].decode(), at + 2 + length
        kind = headers.get(":event-type") or headers[":exception-type"]
        payload = _json(data[at : start + size - 4].decode())
        events.append({kind: unwrapped(payload["bytes"]) if kind == "chunk" else payload})
        start += size
    return events


def _frame(event: dict[str, Any]) -> bytes:
    ((kind, payload),) = event.items()
    if kind == "chunk":
        payload = {"bytes": base64.b64encode(_text(payload).encode()).decode()}
    sort = "exception" if kind.endswith("Exception") else "event"
    headers = {f":{sort}-type": kind, ":content-type": "application/json", ":message-type": sort}
    head = b"".join(
        struct.pack(f">B{len(k)}sBH", len(k), k.encode(), 7, len(v)) + v.encode() for k, v in headers.items()
    )
    body = _text(payload).encode()
    prelude = struct.pack(">II", len(head) + len(body) + 16, len(head))
    message = prelude + struct.pack(">I", crc32(prelude)) + head + body
    return message + struct.pack(">I", crc32(message))
