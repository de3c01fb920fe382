"""The CLI's side of the HTTP API."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlsplit

import httpx

from papayya.cli import output
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.messages import Message
from papayya.core.text import identifier
from papayya.sdk import config
from papayya.sdk.sending import certificates

_BUSY = (502, 503, 504)
_PAUSES = (0.5, 1, 2)
_THROTTLED_TRIES = 6
_OUTAGE_SECONDS = 60


class Client:
    """Paths are relative to `/api/v1/`. An error answer is raised as `Refused`; a None parameter is left out."""

    def __init__(self) -> None:
        connection = config.connection()
        if connection is None:
            raise Refused(
                "No server is configured. Start one here with `papayya up`, "
                "or set PAPAYYA_BASE_URL and PAPAYYA_API_KEY.",
                code="not_configured",
            )
        self.base_url = connection.base_url.rstrip("/")
        try:
            self._http = httpx.Client(
                base_url=f"{self.base_url}/api/v1/",
                headers={"X-Api-Key": connection.api_key},
                timeout=httpx.Timeout(600, connect=10),
                # Loading the certificate store takes longer than most commands do.
                verify=self.base_url.lower().startswith("https:") and certificates.trusted(),
                trust_env=urlsplit(self.base_url).hostname not in ("127.0.0.1", "localhost", "::1"),
            )
        except (httpx.InvalidURL, ValueError) as error:
            raise Refused(f"PAPAYYA_BASE_URL or PAPAYYA_API_KEY is malformed ({error}). Correct it.") from None

    def get(self, path: str, **parameters: Any) -> Any:
        return self.request("GET", path, params=_given(parameters), resend=True)

    def poll(self, path: str) -> Any:
        """`get`, for one who waits on work that goes on: it outlasts a restart of the server."""
        deadline = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                return self.get(path)
            except Refused as error:
                if not (error.code == "unreachable" or error.status >= 500) or time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def post(self, path: str, body: Any = None, *, resend: bool = False) -> Any:
        """Set `resend` where the server knows a repeated request, and a lost answer is asked for again."""
        return self.send("POST", path, body, resend=resend)

    def send(self, method: str, path: str, body: Any = None, *, resend: bool = False) -> Any:
        content = jsontext.dumps({} if body is None else body)
        return self.request(method, path, content=content, headers={"Content-Type": "application/json"}, resend=resend)

    def request(self, method: str, path: str, *, resend: bool = False, **options: Any) -> Any:
        """A search that has to open many records is answered in turns, and each turn goes on from the last."""
        while True:
            try:
                return self._request(method, path, resend, options)
            except Refused as refusal:
                if refusal.code != "still_searching":
                    raise
                output.note(f"Searching the records: {refusal.details['left']:,} to go.")

    def _request(self, method: str, path: str, resend: bool, options: dict[str, Any]) -> Any:
        with self._reaching():
            for pause in _PAUSES if resend else ():
                try:
                    response = self._unthrottled(method, path, options)
                    if response.status_code not in _BUSY:
                        return _answer(response)
                except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
                    pass
                time.sleep(pause)
            return _answer(self._unthrottled(method, path, options))

    def _unthrottled(self, method: str, path: str, options: dict[str, Any]) -> httpx.Response:
        """A request that met the rate limit changed nothing, so any may be sent again, but for a spent stream."""
        for _ in range(_THROTTLED_TRIES if isinstance(options.get("content", b""), str | bytes) else 0):
            response = self._http.request(method, path, **options)
            if response.status_code != 429:
                return response
            wait = response.headers.get("Retry-After", "")
            time.sleep(min(int(wait), 30) if wait.isdecimal() else 1)
        return self._http.request(method, path, **options)

    def each(self, path: str, **parameters: Any) -> Iterator[Any]:
        """Every result of a paged list."""
        cursor = None
        while True:
            page = self.get(path, **{"limit": 1000, **parameters, "cursor": cursor})
            yield from page["results"]
            if not page["next"]:
                return
            cursor = httpx.URL(page["next"]).params["cursor"]

    @contextmanager
    def stream(self, path: str, **parameters: Any) -> Iterator[httpx.Response]:
        with self._reaching(), self._http.stream("GET", path, params=_given(parameters)) as response:
            if not response.is_success:
                response.read()
                _answer(response)
            yield response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.TransportError, httpx.InvalidURL) as error:
            start = "Start it with `papayya up`, or correct PAPAYYA_BASE_URL"
            raise Refused(
                f"The server at {self.base_url} did not answer ({error or type(error).__name__}). "
                f"{certificates.ADVICE if certificates.is_distrust(error) else start}.",
                code="unreachable",
            ) from None


def _given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


def _answer(response: httpx.Response) -> Any:
    try:
        body = response.json() if response.content else None
        if response.is_success:
            return body
        error = dict(body["error"])  # type: ignore[index]
        message, code = error.pop("message"), error.pop("code")
        message = Message(*error.pop("message_parts", [message]))
    except (ValueError, KeyError, TypeError):
        raise Refused(
            f"{response.url.netloc.decode()} answered {response.status_code} with a body that is not Papayya's. "
            "Check that PAPAYYA_BASE_URL names your Papayya server.",
            code="bad_answer",
        ) from None
    raise Refused(message, code=code, status=response.status_code, **error)


def in_path(name: str) -> str:
    """A person's word as one segment of a path. Dots are escaped too, so that `..` stays a name."""
    return quote(identifier(name, "The id"), safe="").replace(".", "%2E")
