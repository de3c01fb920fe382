"""`run`: what an agent is given when its first parameter has that name."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, Unpack

from papayya.sdk.options import LlmOptions, StepOptions, settled
from papayya.sdk.recording import grounding
from papayya.sdk.recording.trace import Trace
from papayya.sdk.steps import wrap
from papayya.sdk.work import Mode

F = TypeVar("F", bound=Callable[..., Any])


class Run:
    """The item being executed. Steps made through it land on that item from any thread."""

    __slots__ = ("_trace",)

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    @property
    def id(self) -> str:
        """Papayya's id for this item; under `verify`, that of the fixture's."""
        return self._trace.work["id"]

    @property
    def item_id(self) -> str | None:
        return self._trace.work.get("item_id")

    @property
    def partition_key(self) -> str | None:
        return self._trace.work.get("partition_key")

    @property
    def mode(self) -> Mode:
        return self._trace.mode

    def tag(self, name: str, value: object) -> None:
        """Give this item a tag to select it by. It replaces a tag of the same name, and None removes one."""
        self._trace.tag({name: value})

    def step(self, label: str, fn: F, /, **options: Unpack[StepOptions]) -> F:
        """`fn`, with each call recorded as a step of this item."""
        return wrap(fn, label, settled(options, StepOptions), llm=False, trace=self._trace)

    def llm_step(self, label: str, fn: F, /, **options: Unpack[LlmOptions]) -> F:
        """As `step`, for a function that calls a model."""
        return wrap(fn, label, settled(options, LlmOptions), llm=True, trace=self._trace)

    def evidence(self, uri: str, content: str | bytes) -> str:
        """Keep a source that the answer rests on. Gives its id, for `claim`."""
        return grounding.evidence(self._trace, uri, content)

    def claim(self, text: str, supports: Iterable[grounding.Support] = ()) -> str:
        """State `text`, and give it back. Too little support, or a bad span, degrades the item.

        A support is `(id, start, end)` in bytes of UTF-8, `(id, "an exact quote")`, or an id alone for all of it.
        """
        return grounding.claim(self._trace, text, supports)

    def pin(self, name: str, path: str | os.PathLike[str]) -> Path:
        """Record the hash of a corpus or an index. Read from the path that it gives: in a replay, the sealed copy."""
        return grounding.pin(self._trace, name, path)

    def idempotency_key(self, label: str) -> str:
        """The same for every attempt at this item. Another label, another item or a re-drive gets another."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(f"papayya:{self.id}:{label}")))
