"""The SDK's HTTP, on the standard library: one request, and a patient caller for those who need the answer."""

from __future__ import annotations

import gzip
import http.client
import json
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, NamedTuple

from papayya import __version__
from papayya.core import compression
from papayya.core.errors import Refused
from papayya.core.text import clip
from papayya.sdk import config
from papayya.sdk.config import Connection
from papayya.sdk.sending import certificates

_LONGEST_PAUSE = 5.0


class Unreachable(Exception):
    """No answer came. The text says why, and never quotes the key."""


class Answer(NamedTuple):
    status: int
    body: Any  # None unless it is JSON
    wait: float  # what Retry-After asks for

    @property
    def error(self) -> dict[str, Any]:
        error = self.body.get("error") if type(self.body) is dict else None
        return error if type(error) is dict else {}

    @property
    def message(self) -> str:
        return clip(str(self.error.get("message", "")), 1_000)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None  # following one would hand the key to another address, and turn the POST into a GET


class Transport:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._opener: urllib.request.OpenerDirector | None = None
        self._encoding = "zstd"

    @classmethod
    def configured(cls) -> Transport:
        if (connection := config.connection()) is None:
            message = "No server is configured. Set PAPAYYA_BASE_URL and PAPAYYA_API_KEY."
            raise Refused(message, code="not_configured")
        return cls(connection)

    def request(self, method: str, route: str, text: str | None, timeout: float) -> Answer:
        """`route` is relative to `/api/v1/`."""
        body = None if text is None else text.encode()
        if body is None or len(body) < compression.SMALLEST:
            return self._exchange(method, route, body, {}, timeout)
        if self._encoding == "zstd":
            answer = self._exchange(method, route, compression.compress(body), {"Content-Encoding": "zstd"}, timeout)
            if answer.status != 415:
                return answer
            self._encoding = "gzip"  # which is all that Papayya's first release reads
        return self._exchange(method, route, gzip.compress(body, 1), {"Content-Encoding": "gzip"}, timeout)

    def _exchange(self, method: str, route: str, body: bytes | None, headers: dict[str, str], timeout: float) -> Answer:
        headers = headers | {
            "Content-Type": "application/json",
            "X-Api-Key": self.connection.api_key,
            "User-Agent": f"papayya/{__version__}",
        }
        try:
            request = urllib.request.Request(f"{self.connection.base_url}/api/v1/{route}", body, headers, method=method)
            with self._open(request, timeout) as response:
                status, raw, wait = response.status, response.read(), response.headers.get("Retry-After", "")
        except (OSError, http.client.HTTPException) as error:
            advice = f". {certificates.ADVICE}" if certificates.is_distrust(error) else ""
            raise Unreachable(f"it cannot be reached: {getattr(error, 'reason', error)}{advice}") from error
        except ValueError as error:  # its text may quote the key
            raise Unreachable("PAPAYYA_BASE_URL or PAPAYYA_API_KEY is malformed") from error
        try:
            parsed = json.loads(raw)
        except ValueError:
            parsed = None
        return Answer(status, parsed, float(wait) if wait.isdecimal() else 0)

    def call(self, method: str, route: str, text: str | None = None, *, patience: float, timeout: float = 60) -> Any:
        """The body of a good answer, or `Refused`. A server that is busy or away is tried for `patience` seconds."""
        deadline, pause = time.monotonic() + patience, 0.1
        while True:
            try:
                answer = self.request(method, route, text, timeout)
            except Unreachable as error:
                problem, wait = str(error), pause
            else:
                if answer.status == 204 or (answer.status < 300 and type(answer.body) is dict):
                    return answer.body
                if answer.status < 500 and answer.status != 429 and (answer.message or answer.status == 413):
                    message = answer.message or "A proxy in front of the server rejected the request as too large."
                    raise Refused(message, code=str(answer.error.get("code", "too_large")), status=answer.status)
                problem = f"it answered {answer.status} {answer.message or 'with no message from Papayya'}".rstrip(".")
                wait = answer.wait or pause
            if time.monotonic() + wait > deadline:
                message = f"{self.connection.base_url} failed ({problem}). Check the server and PAPAYYA_BASE_URL."
                raise Refused(message, code="unreachable", status=503)
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _open(self, request: urllib.request.Request, timeout: float) -> Any:
        if request.type not in ("http", "https"):
            raise ValueError(request.type)
        if self._opener is None:
            local = urllib.parse.urlsplit(request.full_url).hostname in ("localhost", "127.0.0.1", "::1")
            secure = [urllib.request.HTTPSHandler(context=certificates.trusted())] if request.type == "https" else []
            proxies = urllib.request.ProxyHandler({} if local else None)
            self._opener = urllib.request.build_opener(proxies, _NoRedirects, *secure)
        try:
            return self._opener.open(request, timeout=timeout)
        except urllib.error.HTTPError as response:
            return response
