"""The ways to a model that cannot be recorded. Each is named in a warning, and `--recorded` stops those it can."""

from __future__ import annotations

import functools
from typing import Any

from papayya.sdk.integrations import endpoints
from papayya.sdk.integrations.model_call import unseen
from papayya.sdk.notices import say_once


def requests(module: Any) -> None:
    send = module.Session.send

    @functools.wraps(send)
    def sending(session: Any, request: Any, **options: Any) -> Any:
        _check("requests", request.method, request.url, request.body)
        return send(session, request, **options)

    module.Session.send = sending


def urllib(module: Any) -> None:
    send = module.AbstractHTTPHandler.do_open

    @functools.wraps(send)
    def sending(handler: Any, connection: Any, request: Any, **options: Any) -> Any:
        _check("urllib", request.get_method(), request.full_url, request.data)
        return send(handler, connection, request, **options)

    module.AbstractHTTPHandler.do_open = sending


def _check(library: str, method: str, url: str, body: Any) -> None:
    content = body if type(body) in (str, bytes) else b""
    if endpoints.recognise(method, url, lambda: content) or endpoints.is_to_a_provider(url, None):
        unseen(f"model calls that are made with {library}")


def websockets(module: Any) -> None:
    """OpenAI's Realtime and Gemini's Live."""
    send = module.ClientProtocol.send_request

    @functools.wraps(send)
    def sending(protocol: Any, request: Any) -> None:
        agents = request.headers.get_all("user-agent")
        if any(endpoints.is_to_a_provider(f"wss://{request.headers.get('host')}/", agent) for agent in agents or [""]):
            unseen("model calls over a WebSocket")
        send(protocol, request)

    module.ClientProtocol.send_request = sending


def litellm(module: Any) -> None:
    """LiteLLM sends some calls, such as those of `anthropic.messages`, from native code, below any HTTP library."""

    def wrapped(attempt: Any) -> Any:
        def attempting(*, context: Any, **options: Any) -> Any:
            if "token" not in context.route:  # counting tokens calls nobody
                unseen(f"the {context.route} calls that LiteLLM makes from native code")
            return attempt(context=context, **options)

        return attempting

    module.attempt, module.aattempt = wrapped(module.attempt), wrapped(module.aattempt)


def library(module: Any) -> None:
    say_once(
        f"Papayya cannot see the model calls of {module.__name__}, so it can neither record them nor stop them under "
        "--recorded. Make each inside a @papayya.llm function."
    )
