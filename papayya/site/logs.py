"""One JSON object a line, with no payload or key in it.

An exception's message may quote the value that caused it, so only its type and its frames are written. The exceptions
are the errors of a connection or a disk, whose first line is what an operator needs and holds nothing of an item.
"""

from __future__ import annotations

import json
import logging
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str] = ContextVar("request_id", default="")

_SECRET = re.compile(r"cpk_[\w-]{8,}|(?<=://)[^/\s@]*(?=@)")
_TOLD = {"OperationalError", "InterfaceError", "ConnectionError", "TimeoutError", "ImportError", "ImproperlyConfigured"}
_MOST_CAUSES = 5


class JsonLines(logging.Formatter):
    """A record's `fields` attribute, from `extra=`, is added to the line. `values` adds whole tracebacks."""

    def __init__(self, values: bool = False) -> None:
        super().__init__()
        self.values = values

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _SECRET.sub("[hidden]", _message(record)),
            **getattr(record, "fields", {}),
        }
        if request_id.get():
            line["request_id"] = request_id.get()
        if record.exc_info and record.exc_info[1]:
            line["errors"] = _chain(record.exc_info[1])
            if self.values:
                line["traceback"] = _SECRET.sub("[hidden]", self.formatException(record.exc_info))
        return json.dumps(line, default=str)


def _message(record: logging.LogRecord) -> str:
    if record.name == "celery.app.trace" and isinstance(record.args, dict):  # it would quote a result or an exception
        return f"Task {record.args.get('name')} {record.args.get('description', 'ended')}"
    if record.name == "django.request" and (match := getattr(getattr(record, "request", None), "resolver_match", None)):
        return f"/{match.route} answered {getattr(record, 'status_code', 'an error')}"
    if isinstance(record.args, tuple) and record.args:
        return str(record.msg) % tuple(_told(arg) if isinstance(arg, BaseException) else arg for arg in record.args)
    return record.getMessage()


def _chain(error: BaseException | None) -> list[dict[str, Any]]:
    """The error, then what caused it."""
    chain: list[dict[str, Any]] = []
    while error is not None and len(chain) < _MOST_CAUSES:
        frames = traceback.walk_tb(error.__traceback__)
        places = [f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}" for frame, line in frames]
        chain.append({"error": _SECRET.sub("[hidden]", _told(error)), "at": places})
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return chain


def _told(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        return f"{name}: {error.strerror}"
    if any(kind.__name__ in _TOLD for kind in type(error).__mro__):
        return f"{name}: {str(error).partition(chr(10))[0]}"
    return name
