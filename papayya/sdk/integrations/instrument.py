"""`papayya.instrument()`: patches each library that is loaded already, and each of the others when it is imported."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from papayya.sdk import context
from papayya.sdk.integrations import aiohttp, botocore, frameworks, httpx, tools, unseen
from papayya.sdk.notices import say_once

_PATCHES: dict[str, Callable[[Any], None]] = {
    "httpx": httpx.patch,
    "httpx2": httpx.patch,
    "aiohttp": aiohttp.patch,
    "botocore.client": botocore.patch,
    "langchain_core.tools.base": frameworks.langchain,
    "pydantic_ai.toolsets.function": frameworks.pydantic_ai,
    "pydantic_ai.mcp": frameworks.pydantic_ai,
    "agents.agent": frameworks.openai_agents,
    "google.genai._extra_utils": frameworks.google_genai,
    "google.genai._adapters": frameworks.google_genai_mcp,
    "litellm.batch_completion.main": frameworks.litellm_batches,
    "requests": unseen.requests,
    "urllib.request": unseen.urllib,
    "websockets.client": unseen.websockets,
    "litellm.rust_bridge.runtime": unseen.litellm,
    **dict.fromkeys(("google.generativeai", "vertexai", "xai_sdk", "aiobotocore"), unseen.library),
}


def instrument(*, safe_tools: Iterable[str] = (), effect_tools: Iterable[str] = ()) -> None:
    """Record every model call and every framework's tool call that is made during an item.

    Under `verify`, only the tools named in `safe_tools` run. `release --effects defer` skips those in `effect_tools`.
    """
    safe, effects = ({given} if isinstance(given, str) else set(given) for given in (safe_tools, effect_tools))
    if not all(isinstance(name, str) for name in safe | effects):
        raise TypeError('safe_tools and effect_tools take the names of tools, as in safe_tools=["search"].')
    if both := (safe | tools.safe) & (effects | tools.effects):
        raise ValueError(f'The tool "{min(both)}" cannot be both safe and an effect. Name it in one list.')
    tools.safe |= safe
    tools.effects |= effects
    first = context.instrumented is None
    context.instrumented = functools.partial(instrument, safe_tools=tools.safe, effect_tools=tools.effects)
    if first:
        sys.meta_path.insert(0, _Finder())
        for name in _PATCHES.keys() & sys.modules.keys():
            _patch(sys.modules[name])


def _patch(module: ModuleType) -> None:
    if module.__name__ == "agents.agent" and not hasattr(module, "AgentBase"):
        return  # a package of the user's own
    try:
        _PATCHES[module.__name__](module)
    except Exception as error:
        say_once(
            f"This version of {module.__name__} cannot be instrumented ({error!r}), so its calls are not recorded."
        )


class _Finder:
    """Lets the other finders find a module, and patches it once it has run."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _PATCHES or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch(module)
