"""`papayya.adapter`: an approved repair, run in the agent by the same runtime that replayed it."""

from __future__ import annotations

import importlib.util
import json
import math
import os
import sys
import threading
import uuid
from pathlib import Path
from typing import Any

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.repair.adapters import read_adapter
from papayya.core.repair.vocabulary import compiled, version_of
from papayya.sdk.adapter import engine

_HELD = f"papayya-held-{uuid.uuid4().hex}-"  # stands for a value that JSON cannot carry


def adapter(path: str | os.PathLike[str]) -> Adapter:
    """Load an adapter file. A relative path is looked for beside the calling file, then in the working directory.

    repair = papayya.adapter("billing.adapter.json")
    customer = repair(payload)
    """
    if importlib.util.find_spec("quickjs") is None:
        raise ImportError("papayya.adapter runs adapters in QuickJS, which is missing. Run `pip install quickjs-ng`.")
    beside = Path(sys._getframe(1).f_globals.get("__file__") or "").parent / path
    return Adapter(beside if beside.is_file() else Path(path))


class Adapter:
    """Call it with a payload. A healthy one comes back itself; any other as a repaired copy."""

    def __init__(self, path: Path) -> None:
        try:
            operations = read_adapter(jsontext.loads(path.read_bytes()))
        except Refused as error:
            raise ValueError(f"{path}: {error.message}") from None
        self.version = version_of(operations)
        self._operations = compiled(operations)
        self._threads = threading.local()

    def __call__(self, payload: Any) -> Any:
        if not hasattr(self._threads, "context"):
            self._threads.context = engine.interpreter(engine.runtime())
        held: list[Any] = []
        text = json.dumps(_pack(payload, held, 0))
        repaired, acted = json.loads(engine.adapt(self._threads.context, self._operations, text))
        return _unpack(repaired, payload, held) if acted else payload


def _pack(value: Any, held: list[Any], depth: int) -> Any:
    kind = type(value)
    if value is None or kind in (str, bool, int) or (kind is float and math.isfinite(value)):
        return value
    if depth < limits.VALUE_DEPTH // 2:  # below any path that an operation can name
        if isinstance(value, list):
            return [_pack(element, held, depth + 1) for element in value]
        if isinstance(value, dict) and all(type(key) is str for key in value):
            return {key: _pack(inner, held, depth + 1) for key, inner in value.items()}
    held.append(value)
    return f"{_HELD}{len(held) - 1}"


def _unpack(value: Any, original: Any, held: list[Any]) -> Any:
    """JavaScript puts keys that look like numbers first, so the original's order is restored too."""
    if type(value) is str and value.startswith(_HELD):
        return held[int(value.removeprefix(_HELD))]
    if type(value) is list:
        before = original if isinstance(original, list) and len(original) == len(value) else [None] * len(value)
        return [_unpack(element, was, held) for element, was in zip(value, before, strict=True)]
    if type(value) is dict:
        fields = original if isinstance(original, dict) else {}
        return {key: _unpack(value[key], fields.get(key), held) for key in {**fields, **value} if key in value}
    return value
