"""Stand-ins for a provider's stream: one that watches a real stream, and one that plays a recorded one."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Generator, Iterable
from typing import Any

from papayya.sdk.recording.calls import Call

_BODIES = {"starlette": "body_iterator", "django": "streaming_content", "werkzeug": "response"}


class Ours:
    """A stream that is known to be one, whoever returns it."""


def is_stream(value: Any) -> bool:
    kind = type(value)
    return (hasattr(kind, "__next__") or hasattr(kind, "__anext__")) and not issubclass(kind, io.IOBase)


def is_event_stream(value: Any) -> bool:
    return hasattr(type(value), "__iter__") and not hasattr(type(value), "__len__")


def body_of(response: Any) -> str:
    """The attribute that holds the body of a streamed web response; empty for anything else."""
    package = next(
        (name for cls in type(response).__mro__ if (name := cls.__module__.partition(".")[0]) in _BODIES), ""
    )
    if package == "werkzeug" and not getattr(response, "is_streamed", False):
        return ""
    return _BODIES[package] if package and hasattr(response, _BODIES[package]) else ""


def owned(method: Callable[[Any], Any], argument: Any) -> Any:
    """Resume an async generator without the event loop learning of it.

    The loop closes every generator it knows at once, and two closings of one generator collide. Its wrapper closes it.
    """
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return method(argument)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def watch(call: Call, source: Any) -> Any:
    sync, later = hasattr(source, "__iter__"), hasattr(source, "__aiter__")
    return (_Either if sync and later else _Async if later else _Sync)(call, source)


class _Watched(Ours):
    """Passes for the stream itself, `isinstance` included, and notes each chunk that is taken from it."""

    def __init__(self, call: Call, source: Any) -> None:
        self._papayya_call, self._papayya_source = call, source
        self._papayya_chunks: Any = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._papayya_source.__class__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_papayya_"):
            raise AttributeError(name)
        found = getattr(self._papayya_source, name)
        if name in ("close", "aclose"):

            def closing(*args: Any, **kwargs: Any) -> Any:
                try:
                    return found(*args, **kwargs)
                finally:
                    self._papayya_call.end("abandoned")

            return closing
        return found

    def __repr__(self) -> str:
        return repr(self._papayya_source)


class _Sync(_Watched):
    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        call = self._papayya_call
        try:
            if self._papayya_chunks is None:
                self._papayya_chunks = iter(self._papayya_source)
            value = next(self._papayya_chunks)
        except StopIteration:
            call.end("complete")
            raise
        except BaseException as error:
            call.failed(error, retry=False)
            raise
        call.chunk(value)
        return value

    def __enter__(self) -> Any:
        entered = self._papayya_source.__enter__()
        return self if entered is self._papayya_source else entered

    def __exit__(self, *exception: Any) -> Any:
        try:
            return self._papayya_source.__exit__(*exception)
        finally:
            self._papayya_call.end("abandoned")


class _Async(_Watched):
    def __aiter__(self) -> Any:
        return self

    async def __anext__(self) -> Any:
        call = self._papayya_call
        try:
            if self._papayya_chunks is None:
                source = self._papayya_source
                self._papayya_chunks = source if hasattr(source, "__anext__") else aiter(source)
            value = await anext(self._papayya_chunks)
        except StopAsyncIteration:
            call.end("complete")
            raise
        except BaseException as error:
            call.failed(error, retry=False)
            raise
        call.chunk(value)
        return value

    async def __aenter__(self) -> Any:
        entered = await self._papayya_source.__aenter__()
        return self if entered is self._papayya_source else entered

    async def __aexit__(self, *exception: Any) -> Any:
        try:
            return await self._papayya_source.__aexit__(*exception)
        finally:
            self._papayya_call.end("abandoned")


class _Either(_Sync, _Async):
    pass


class Played(Ours):
    """Recorded chunks, readable in every way that a generator or a provider's stream is, sync or async."""

    def __init__(self, chunks: Iterable[Any], at_end: Callable[[], Any] = lambda: None) -> None:
        self._chunks, self._at_end = iter(chunks), at_end

    def __next__(self) -> Any:
        for chunk in self._chunks:
            return chunk
        raise StopIteration(self._at_end())

    async def __anext__(self) -> Any:
        try:
            return next(self)
        except StopIteration:
            raise StopAsyncIteration from None

    def __iter__(self) -> Played:
        return self

    __aiter__ = __enter__ = __iter__

    def __exit__(self, *exception: Any) -> None:
        self.close()

    async def __aenter__(self) -> Played:
        return self

    async def __aexit__(self, *exception: Any) -> None:
        self.close()

    def send(self, value: Any) -> Any:
        return next(self)

    def asend(self, value: Any) -> Any:
        return self.__anext__()

    def throw(self, error: BaseException) -> Any:
        raise error

    athrow = throw

    def close(self) -> _Done:
        self._chunks, self._at_end = iter(()), lambda: None
        return _Done()

    aclose = close


class _Done:
    """The result of a `close` that may or may not be awaited."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()
