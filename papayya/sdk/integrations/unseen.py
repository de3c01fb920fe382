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
        body = request.body if type(request.body) in (str, bytes) else b""
        if endpoints.recognise(request.method, request.url, lambda: body):
            unseen("model calls that are made with `requests`")
        return send(session, request, **options)

    module.Session.send = sending


def litellm_messages(module: Any) -> None:
    """LiteLLM sends these from native code, below any HTTP library of Python's."""
    create, create_later = module.create, module.acreate

    @functools.wraps(create)
    def creating(*args: Any, **kwargs: Any) -> Any:
        unseen("litellm.anthropic.messages")
        return create(*args, **kwargs)

    @functools.wraps(create_later)
    async def creating_later(*args: Any, **kwargs: Any) -> Any:
        unseen("litellm.anthropic.messages")
        return await create_later(*args, **kwargs)

    module.create, module.acreate = creating, creating_later


def library(module: Any) -> None:
    say_once(
        f"Papayya cannot see the model calls of {module.__name__}, so it can neither record them nor stop them under "
        "--recorded. Make each inside a @papayya.llm function."
    )
