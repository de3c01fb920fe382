"""aiohttp, through which Gemini's client makes its async calls wherever aiohttp is installed.

It has no public hook that can answer a request, so this wraps `ClientSession._request`, as OpenTelemetry's tools do.
"""

from __future__ import annotations

import functools
import io
import json
from collections.abc import AsyncIterator
from typing import Any

from papayya.sdk.integrations.model_call import ModelCall, Reply, begin, harmless


def patch(aiohttp: Any) -> None:
    send = aiohttp.ClientSession._request

    class Replayed(_Replayed, aiohttp.ClientResponse):
        pass

    @functools.wraps(send)
    async def sending(session: Any, method: str, url: Any, **options: Any) -> Any:
        headers = {str(name).lower(): value for name, value in dict(options.get("headers") or {}).items()}
        call = begin(method, str(url), headers, lambda: _content(options))
        if call is None:
            return await send(session, method, url, **options)
        if reply := call.replay():
            return Replayed(reply)
        with call.watching():
            response = await call.awaiting(send(session, method, url, **options))
        with harmless():
            call.respond(response.status, response.headers.get("content-type", ""))
            response.content = _Watched(call, response.content)
        return response

    aiohttp.ClientSession._request = sending


def _content(options: dict[str, Any]) -> Any:
    data = options.get("data")
    return data if type(data) in (str, bytes) else json.dumps(options.get("json"))


class _Reader:
    """aiohttp's ways to iterate over a body, on top of its `read` methods."""

    read: Any
    readline: Any

    async def iter_chunked(self, size: int = 65_536) -> AsyncIterator[bytes]:
        while data := await self.read(size):
            yield data

    iter_any = iter_chunked

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while line := await self.readline():
            yield line


class _Watched(_Reader):
    def __init__(self, call: ModelCall, source: Any) -> None:
        self._call, self._source = call, source

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._source, name)

        async def reading(*args: Any, **kwargs: Any) -> Any:
            with self._call.watching():
                data = await found(*args, **kwargs)
            self._call.take(data[0] if type(data) is tuple else data)
            if self._source.at_eof():
                self._call.finish()
            return data

        return reading if name.startswith("read") and callable(found) else found


class _Recorded(_Reader):
    def __init__(self, reply: Reply) -> None:
        self._bytes, self._at_end = io.BytesIO(reply.content), reply.at_end

    async def read(self, size: int = -1) -> bytes:
        return self._bytes.read(size) or self._ended()

    async def readline(self, **limits: Any) -> bytes:
        return self._bytes.readline() or self._ended()

    def _ended(self) -> bytes:
        self._at_end()
        return b""


class _Replayed:
    """As much of a `ClientResponse` as a client reads."""

    headers: Any = None
    closed = ok = True

    def __init__(self, reply: Reply) -> None:
        from multidict import CIMultiDict, CIMultiDictProxy  # type: ignore[import-not-found]

        self.status, self.reason, self.ok = reply.status, "", reply.status < 400
        self.headers, self._bytes = CIMultiDictProxy(CIMultiDict(reply.headers)), reply.content
        self.content = _Recorded(reply)

    async def read(self) -> bytes:
        return self._bytes

    async def text(self, *args: Any, **kwargs: Any) -> str:
        return self._bytes.decode()

    async def json(self, **options: Any) -> Any:
        return json.loads(self._bytes)

    def release(self) -> None:
        pass

    close = __del__ = release

    async def __aexit__(self, *exception: Any) -> None:
        pass
