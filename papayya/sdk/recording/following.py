"""Following a call to its end, whether it returns, is awaited, or yields, without changing what its caller sees."""

import time
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from papayya.core import values
from papayya.sdk.recording import streams
from papayya.sdk.recording.calls import Call


def called(call: Call) -> Any:
    """Make the call, and give back what it returns. What has yet to produce its answer is followed until it does."""
    while True:
        try:
            result = call.invoke()
        except BaseException as error:
            if (wait := call.failed(error)) is None:
                raise
        else:
            return awaited(call, result) if type(result) is CoroutineType else _adopted(call, result)
        time.sleep(wait)


async def awaited(call: Call, begun: Coroutine[Any, Any, Any] | None = None) -> Any:
    call.notes["awaited"] = True
    while True:
        try:
            result = await call.awaiting(begun or call.invoke())
        except BaseException as error:
            if (wait := call.failed(error)) is None:
                raise
        else:
            return _adopted(call, result)
        begun = None
        await _sleep(wait)


def iterated(call: Call, begun: Any = None) -> Generator[Any, Any, Any]:
    """`yield from`, with the call current only while the generator itself runs."""
    source, sent, thrown = begun, None, None
    while True:
        try:
            if source is None:
                source = call.invoke()
                call.begin_stream()
            value = call.inside(source.send, sent) if thrown is None else call.inside(source.throw, thrown)
        except StopIteration as stop:
            if call.trace.recording and stop.value is not None:
                call.notes["returned"] = values.encode(stop.value)[0]
            call.end("complete")
            return stop.value
        except BaseException as error:
            if (wait := call.failed(error, retry=begun is None)) is None:
                raise
            source = None
            time.sleep(wait)
            continue
        call.chunk(value)
        try:
            sent, thrown = (yield value), None
        except GeneratorExit:
            try:
                call.inside(source.close)
            finally:
                call.end("abandoned")
            raise
        except BaseException as error:
            thrown = error


def async_iterating(start: Callable[..., Call], begun: Any = None) -> Callable[..., AsyncGenerator[Any, Any]]:
    """An async generator function that follows the call which `start` makes of its arguments.

    Async generators have no `yield from`, so this is the wrapper itself rather than something a wrapper delegates to.
    """

    async def follow(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call = start(*args, **kwargs)
        source, sent, thrown = begun, None, None
        while True:
            try:
                if source is None:
                    source = call.invoke()
                    call.begin_stream()
                value = await call.awaiting(
                    streams.owned(source.asend, sent) if thrown is None else source.athrow(thrown)
                )
            except StopAsyncIteration:
                call.end("complete")
                return
            except BaseException as error:
                if (wait := call.failed(error, retry=begun is None)) is None:
                    raise
                source = None
                await _sleep(wait)
                continue
            call.chunk(value)
            try:
                sent, thrown = (yield value), None
            except GeneratorExit:
                try:
                    await call.awaiting(source.aclose())
                finally:
                    call.end("abandoned")
                raise
            except BaseException as error:
                thrown = error

    return follow


def _adopted(call: Call, result: Any) -> Any:
    kind = type(result)
    follower: Any
    if not call.trace.recording and kind not in (GeneratorType, AsyncGeneratorType):
        call.end("complete")
        return result
    if kind is GeneratorType:
        result = follower = iterated(call, result)
    elif kind is AsyncGeneratorType:
        result = follower = async_iterating(lambda: call, result)()
    elif issubclass(kind, streams.Ours) or (call.llm and streams.is_stream(result)):
        result = follower = streams.watch(call, result)
    elif call.llm and kind is dict and streams.is_event_stream(result.get("stream")):  # Bedrock's converse_stream
        call.notes["stream_key"] = "stream"
        follower = streams.watch(call, result["stream"])
        result = result | {"stream": follower}
    elif body := streams.body_of(result):  # a web framework's response, whose body is made after it is returned
        follower = _followed(call, getattr(result, body))
        setattr(result, body, follower)
    else:
        call.end("complete", result)
        return result
    call.begin_stream()
    weakref.finalize(follower, call.abandon).atexit = False
    return result


def _followed(call: Call, body: Any) -> Any:
    async def parts() -> AsyncGenerator[Any, Any]:
        async for part in body:
            yield part

    if hasattr(body, "__aiter__"):
        return async_iterating(lambda: call, body if type(body) is AsyncGeneratorType else parts())()
    return iterated(call, body if type(body) is GeneratorType else (part for part in body))


async def _sleep(seconds: float) -> None:
    import asyncio

    await asyncio.sleep(seconds)
