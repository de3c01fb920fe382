"""A sealed run, parsed. A file that is absent, cut off or of the wrong shape becomes a finding, and its part None."""

from __future__ import annotations

import codecs
import json
import math
from collections.abc import Callable
from typing import Any

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.evidence.format import layout, schemas
from papayya.evidence.format.findings import CORRUPTION, REASONING, Finding, Unreadable
from papayya.evidence.format.folder import Folder

Json = dict[str, Any]


class Trace:
    def __init__(self, header: Json, events: list[Json]) -> None:
        self.header, self.events, self.metadata = header, events, header["metadata"]
        self.calls, self.results, self.evidence, self.claims, self.outputs = (
            [event[key] for event in events if key in event]
            for key in ("call", "result", "evidence", "claim", "output")
        )
        self.derived = [claim for claim in self.claims if claim["claim_type"] == "derived"]
        self.final: Json | None = next((out for out in reversed(self.outputs) if out["type"] == "finalize"), None)
        self.min_supports: int = self.metadata.get("reasoning_policy", {}).get("min_supports_per_claim", 2)


class Run:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.findings: list[Finding] = []
        self.spec = self._document(layout.SPEC, schemas.SPEC)
        self.plan = self._document(layout.PLAN, schemas.PLAN)
        self.trace: Trace | None = self._part(layout.TRACE, read_trace)
        self.report = self._document(layout.REPORT, schemas.REPORT)
        self.meta = self._document(layout.META, schemas.META)
        self.manifest = self._document(layout.MANIFEST, schemas.MANIFEST)
        self.fingerprint: str | None = self._part(layout.FINGERPRINT, _read_fingerprint)

    def _document(self, path: str, shape: Any) -> Json | None:
        return self._part(path, lambda content: shaped(parse(content), shape))

    def _part(self, path: str, read: Callable[[bytes], Any]) -> Any:
        try:
            return read(self.folder.read(path))
        except Unreadable as why:
            check, kind = ("shape", REASONING) if isinstance(why, _Misshapen) else ("readable", CORRUPTION)
            self.findings.append(Finding(layout.OWNERS[path], path, check, f"{path} {why}.", kind))
            return None


class _Misshapen(Unreadable):
    pass


def read_trace(content: bytes) -> Trace:
    header, events = None, []
    for number, line in enumerate(content.split(b"\n"), 1):
        if not line.strip():
            continue
        value = parse(line, f" on line {number}")
        if problem := schemas.event_fault(value) if header else schemas.fault(value, schemas.HEADER):
            raise _Misshapen(f"has the wrong shape on line {number}: {problem}")
        if header:
            events.append(value["event"])
        else:
            header = value
    if header is None:
        raise Unreadable("is empty")
    return Trace(header, events)


def shaped(value: Any, shape: Any, where: str = "") -> Any:
    if problem := schemas.fault(value, shape):
        raise _Misshapen(f"has the wrong shape{where}: {problem}")
    return value


def parse(content: bytes, where: str = "") -> Any:
    if content.startswith(codecs.BOM_UTF8):
        raise Unreadable("starts with a byte order mark, which an editor adds and the format forbids")
    try:
        value = _decode(content.decode())
        if content.count(b"{") + content.count(b"[") > layout.JSON_DEPTH:
            jsontext.check_depth(value, layout.JSON_DEPTH)
    except UnicodeDecodeError as error:
        raise Unreadable(f"is not UTF-8 text{where} (byte {error.start})") from None
    except json.JSONDecodeError as error:
        detail = f"{error.msg.removesuffix(' at')} at character {error.pos}"
        raise Unreadable(f"is cut off or is not JSON{where} ({detail})" if content.strip() else "is empty") from None
    except (RecursionError, Refused):
        raise Unreadable(f"is nested over {layout.JSON_DEPTH} levels deep{where}") from None
    except ValueError:
        raise Unreadable(f"holds a number that is not finite, or is too long{where}") from None
    return value


def _finite(digits: str) -> float:
    if not math.isfinite(number := float(digits)):
        raise ValueError(digits)
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


def _read_fingerprint(content: bytes) -> str:
    if len(content) != 65 or content.lstrip(b"0123456789abcdef") != b"\n":
        raise Unreadable("is not one SHA-256 and a line feed")
    return content[:64].decode()
