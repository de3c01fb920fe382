"""The web process: the WSGI application on a pool of threads, served over ASGI, which says when a client has gone.

Django's own ASGI handler would open a database connection for each request, and read whole bodies before any limit.
"""

from __future__ import annotations

import asyncio
import threading
from contextlib import suppress
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings

from papayya.site import reads, wsgi

_threads = WSGIMiddleware(wsgi.application, workers=settings.WEB_THREADS)  # type: ignore[arg-type]


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] != "http":
        return await _threads(scope, receive, send)
    gone = scope[reads.CLIENT_GONE] = threading.Event()
    messages: asyncio.Queue[Any] = asyncio.Queue(1)  # so a body is taken no faster than the view reads it

    async def listen() -> None:
        while not gone.is_set():
            message = await receive()
            if message["type"] == "http.disconnect":
                gone.set()
            await messages.put(message)

    async def receive_body() -> Any:
        if (gone.is_set() and messages.empty()) or (message := await messages.get())["type"] == "http.disconnect":
            raise ConnectionResetError("The client left before it had sent the whole body.")
        return message

    async def send_if_there(message: Any) -> None:
        with suppress(OSError, RuntimeError):  # the thread would otherwise wait for ever to send the next part
            await send(message)

    listening = asyncio.create_task(listen())
    try:
        await _threads(scope, receive_body, send_if_there)
    finally:
        listening.cancel()
