"""Exceptions as they are recorded: which kind of trouble each is, and whether trying again can help."""

from __future__ import annotations

import os
import random
import re
import traceback
from typing import Any

from papayya import sdk
from papayya.core import credentials
from papayya.core.record import Error

_TRANSIENT = ("rate_limit", "timeout", "provider")
_MESSAGE_CHARS, _TRACEBACK_CHARS = 4_000, 16_000
_FIRST_DELAY, _LONGEST_DELAY = 0.5, 60.0
_OWN_FOLDER = os.path.dirname(sdk.__file__) + os.sep
_jitter = random.SystemRandom().uniform  # the shared generator belongs to the user, who may have seeded it

_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|credit|funds|balance)|credit balance|billing[_ ](hard|error|not)", re.I
)
# The names of classes, then the codes in providers' error bodies.
_NAMES = {
    "credit": "billing_error|billing_hard_limit|insufficient_quota",
    "rate_limit": "RateLimit|[Tt]hrottl|TooManyRequests|ResourceExhausted|rate_limit",
    "timeout": r"Timeout|TimedOut|DeadlineExceeded|timeout|\b(batch_)?expired\b",
    "auth": "Authentication|Unauthenticated|Unauthorized|AccessDenied|NoCredentials|ExpiredToken"
    "|authentication_error|permission_error|API_KEY_INVALID|invalid_api_key",
    "provider": "Connect(ion)?Error|NetworkError|ProtocolError|URLError|Overloaded|Unavailable|InternalServer"
    "|api_error|overloaded_error|server_error|internalServer|modelStreamError",
}
_BY_STATUS = {401: "auth", 403: "auth", 402: "credit", 408: "timeout", 504: "timeout", 429: "rate_limit"}


def describe(error: BaseException) -> Error:
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_OWN_FOLDER)
    ]
    trace = "".join(traceback.StackSummary.extract(iter(frames[-40:])).format())
    trace = credentials.out_of_text(trace[-_TRACEBACK_CHARS:])  # a line of source may hold a key
    described: Error = {"type": type(error).__name__, "message": _message(error), "category": category(error)}
    ending = f"{described['type']}: {described['message']}"
    described["traceback"] = f"Traceback (most recent call last):\n{trace}{ending}"
    return described


def category(error: BaseException) -> str:
    """By HTTP status, then by class name, so that no provider's package is needed. A wrapped cause counts too."""
    cause: BaseException | None = error
    for _ in range(5):
        if cause is None:
            break
        try:
            if found := _category(cause):
                return found
        except Exception:  # a property of somebody's exception raised
            break
        cause = cause.__cause__
    return "code"


def describe_error(kind: str, message: str, status: int = 0) -> Error:
    """An error that happened elsewhere, as it would have been recorded here. `kind` may be `openai.RateLimitError`."""
    found = category_of(kind, status if 400 <= status < 600 else 0, message) or "code"
    return {"type": kind.rpartition(".")[2] or "Error", "message": credentials.out_of_text(message), "category": found}


def describe_text(text: str) -> Error:
    """The same for one line, which may start with the type, as the last line of a traceback does."""
    kind, colon, message = text.partition(": ")
    named = colon and kind.replace(".", "_").isidentifier()
    return describe_error(kind, message) if named else describe_error("Error", text)


def delay(error: BaseException, attempt: int) -> float | None:
    """Seconds to wait before trying again after failed attempt number `attempt`; None when waiting cannot help."""
    if not isinstance(error, Exception) or category(error) not in _TRANSIENT:
        return None
    try:
        holder: Any = error if hasattr(error, "headers") else getattr(error, "response", None)
        asked = float(holder.headers.get("retry-after"))
    except Exception:
        asked = -1
    return min(asked if asked >= 0 else _FIRST_DELAY * 2 ** min(attempt - 1, 10) * _jitter(0.75, 1.25), _LONGEST_DELAY)


def _category(error: BaseException) -> str:
    response = getattr(error, "response", None)
    names = " ".join(cls.__name__ for cls in type(error).__mro__)
    statuses = [getattr(error, name, None) for name in ("status_code", "status")]
    statuses.append(getattr(response, "status_code", None))
    if type(response) is dict:  # boto3
        names += f" {response.get('Error', {}).get('Code', '')}"
        statuses.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    if not isinstance(error, SystemExit):
        statuses.append(getattr(error, "code", None))
    names += codes_in(getattr(error, "body", None) or getattr(error, "details", None))
    status = next((int(found) for found in statuses if isinstance(found, int) and 400 <= found < 600), 0)
    timed_out = isinstance(getattr(error, "reason", None), TimeoutError)
    found = category_of(names, status, _message(error))
    return "timeout" if timed_out and found != "credit" else found


def codes_in(body: Any, levels: int = 4) -> str:
    """The codes in a provider's error body, each after a space. Inside a stream, they are all that names the fault."""
    if type(body) is list and levels:
        return "".join(codes_in(part, levels - 1) for part in body[:5])
    if type(body) is not dict or not levels:
        return ""
    own = [body[key] for key in ("type", "code", "reason") if type(body.get(key)) is str]
    return "".join(f" {code}" for code in own) + codes_in(body.get("error") or body.get("details"), levels - 1)


def category_of(names: str, status: int, message: str) -> str:
    """By the names of an error's classes, and its HTTP status or 0. Empty when neither says anything."""
    named = next((kind for kind, pattern in _NAMES.items() if re.search(pattern, names)), "")
    if named == "credit" or ((status or named) and _NO_CREDIT.search(message)):
        return "credit"
    return _BY_STATUS.get(status) or named or ("provider" if status >= 500 else "code" if status else "")


def _message(error: BaseException) -> str:
    try:
        return credentials.out_of_text(str(error)[:_MESSAGE_CHARS])
    except Exception:
        return ""
