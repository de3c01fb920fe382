"""Running whatever an agent returned to its end, from ordinary blocking code."""

from __future__ import annotations

import os
import threading
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from papayya.sdk.recording.streams import Ours, body_of

_loop: Any = None
_lock = threading.Lock()


def finish(result: Any) -> None:
    result = _body(result)
    if type(result) in (CoroutineType, AsyncGeneratorType) or (_is_stream(result) and not hasattr(result, "__next__")):
        result = resolved(_finish(result))
    if _is_stream(result):
        for _ in result:
            pass


def resolved(value: Any) -> Any:
    """The value itself, or what it gives once awaited."""
    if type(value) is not CoroutineType:
        return value
    import asyncio

    return asyncio.run_coroutine_threadsafe(value, _shared_loop()).result()


def _body(result: Any) -> Any:
    """Nobody serves a streamed web response here, so its body is read in the server's place."""
    if not (name := body_of(result)):
        return result
    body = getattr(result, name)
    return body if _is_stream(body) else (part for part in body)


def _is_stream(value: Any) -> bool:
    return type(value) in (GeneratorType, AsyncGeneratorType) or issubclass(type(value), Ours)


async def _finish(result: Any) -> Any:
    try:
        if type(result) is CoroutineType:
            result = _body(await result)
        if not (_is_stream(result) and hasattr(result, "__anext__")):
            return result
        async for _ in result:
            pass
    except BaseException:  # it is in the record, and SystemExit would stop the loop for everyone
        pass
    return None


def _shared_loop() -> Any:
    """One loop for all items: an async client made at import keeps its connections on the first loop that it meets."""
    import asyncio

    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(_loop,), name="papayya-loop", daemon=True).start()
        return _loop


def _serve(loop: Any) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):  # from a task of the agent's, whose awaiter gets it too
            continue


def _forget() -> None:
    global _loop, _lock
    _loop, _lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
