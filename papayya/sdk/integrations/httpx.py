"""httpx and httpx2, through which the clients of OpenAI, Anthropic, Gemini, Ollama and LiteLLM talk.

`Client.send` is above every transport, so a custom one and OpenTelemetry's instrumentation are both left as they are.
"""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from typing import Any

from papayya.sdk.integrations.model_call import ModelCall, Reply, begin, harmless


def patch(httpx: Any) -> None:
    send, send_later = httpx.Client.send, httpx.AsyncClient.send

    class Watched(_Watched, httpx.SyncByteStream, httpx.AsyncByteStream):
        pass

    class Replayed(_Replayed, httpx.SyncByteStream, httpx.AsyncByteStream):
        pass

    def started(request: Any, streamed: bool) -> tuple[ModelCall | None, Any]:
        call = begin(request.method, str(request.url), request.headers, lambda: _content(httpx, request))
        if not (reply := call and call.replay()):
            return call, None
        response = httpx.Response(reply.status, headers=reply.headers, stream=Replayed(reply), request=request)
        response.elapsed = timedelta()
        if not streamed:
            response.read()
        return call, response

    def watched(call: ModelCall, response: Any) -> Any:
        with harmless():
            call.respond(response.status_code, response.headers.get("content-type", ""))
            if response.is_closed:
                call.finish(response.content)
            else:
                coding = {"content-encoding": response.headers.get("content-encoding", "identity")}
                call.decode = lambda raw: httpx.Response(200, headers=coding, content=raw).content
                response.stream = Watched(call, response.stream)
        return response

    @functools.wraps(send)
    def sending(client: Any, request: Any, **options: Any) -> Any:
        call, replayed = started(request, options.get("stream", False))
        if call is None or replayed is not None:
            return replayed or send(client, request, **options)
        with call.watching():
            return watched(call, call.inside(send, client, request, **options))

    @functools.wraps(send_later)
    async def sending_later(client: Any, request: Any, **options: Any) -> Any:
        call, replayed = started(request, options.get("stream", False))
        if call is None or replayed is not None:
            return replayed or await send_later(client, request, **options)
        with call.watching():
            return watched(call, await call.awaiting(send_later(client, request, **options)))

    httpx.Client.send, httpx.AsyncClient.send = sending, sending_later


def _content(httpx: Any, request: Any) -> bytes:
    try:
        return request.content
    except httpx.RequestNotRead:  # an upload
        return b""


class _Replayed:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        yield self._reply.content
        self._reply.at_end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for data in self:
            yield data


class _Watched:
    """A reply's bytes, passed on as they arrive."""

    def __init__(self, call: ModelCall, source: Any) -> None:
        self._call, self._source = call, source

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __iter__(self) -> Iterator[bytes]:
        with self._call.watching():
            for data in self._source:
                self._call.take(data)
                yield data
        self._call.finish()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._call.watching():
            async for data in self._source:
                self._call.take(data)
                yield data
        self._call.finish()

    def close(self) -> None:
        self._call.abandon()
        self._source.close()

    async def aclose(self) -> None:
        self._call.abandon()
        await self._source.aclose()
