"""Answering a call from an earlier record. Calls are matched by label, input and code, never by position."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from papayya.core import credentials, jsontext, values
from papayya.core.errors import Refused
from papayya.core.jsontext import TAG
from papayya.core.record import Step
from papayya.sdk.recording import requests

INPUT_CHANGED, CODE_CHANGED = "its input changed", "its code or prompt changed"
OBJECTS_CHANGED = "a class, function or prompt that it uses changed"
_STATUSES = ("status_code", "status", "code")


class NoRecording(BaseException):
    """Stops an agent at a call that may not be made. Not an `Exception`, so that its own retry loop lets it pass."""


class Answer(NamedTuple):
    step: dict[str, Any]
    value: Any
    returned: Any = None  # by the generator that yielded `value`
    error: Exception | None = None  # what the call raised instead


class Recordings:
    """Each recording answers one call; equal calls get theirs in the order in which they were recorded."""

    def __init__(self, steps: list[Step], namespace: Mapping[str, Any]) -> None:
        self._steps: list[Any] = steps
        self._namespace = namespace
        self._uses: Counter[int] = Counter()
        self._by_input: dict[tuple[str, str], list[Any]] | None = None
        self._lock = threading.Lock()

    def take(
        self, label: str, inputs: Any, code: str | None, *, objects: str = "", or_raised: bool = False
    ) -> Answer | str:
        """The answer, or why there is none. With `or_raised`, an exception is an answer where there is no other."""
        with self._lock:
            same = self._with_input(label, inputs)
            if not same:
                known = any(step["label"] == label for step in self._steps)
                return INPUT_CHANGED if known else "the recorded item has no such step"
            if not (same := [step for step in same if code is None or step.get("code", code) == code]):
                return CODE_CHANGED
            if not (same := [step for step in same if step.get("objects", objects) == objects]):
                return OBJECTS_CHANGED
            why = "it is now called more times than were recorded"
            for step in sorted(same, key=lambda step: "error" in step):
                if self._uses[id(step)] < _attempts(step):
                    answer = self._failure(step) if or_raised and "error" in step else self._rebuilt(step)
                    if isinstance(answer, Answer):
                        self._uses[id(step)] += 1
                        return answer
                    why = answer
            return why

    def nearest(self, label: str) -> Answer | None:
        """What a step of this name returned, whatever it was given."""
        answers = (self._rebuilt(step) for step in self._steps if step["label"] == label)
        return next((answer for answer in answers if isinstance(answer, Answer)), None)

    def unused(self, label: str) -> list[Any]:
        return [step for step in self._steps if step["label"] == label and not self._uses[id(step)]]

    def was_on_the_wire(self, label: str) -> bool:
        """Whether the steps of this name only wrapped model calls that `instrument()` recorded."""
        outer = [step for step in self._steps if step["label"] == label]
        inner = {step.get("parent") for step in self._steps if "wire" in step or "tool" in step}
        wraps = [
            step.get("number", -1) in inner and step.get("llm", {"wrapper": True}).get("wrapper") for step in outer
        ]
        return bool(wraps) and all(wraps)

    def inside(self, step: dict[str, Any]) -> list[dict[str, Any]]:
        """The steps that ran directly inside `step`."""
        return [inner for inner in self._steps if inner.get("parent") == step["number"]] if "number" in step else []

    def _with_input(self, label: str, inputs: dict[str, Any]) -> list[Any]:
        if self._by_input is None:
            self._by_input = {}
            for step in self._steps:
                self._by_input.setdefault((step["label"], _recorded_digest(step)), []).append(step)
        found = self._by_input.get((label, input_digest(inputs)))
        found = found or self._by_input.get((label, jsontext.cut_marker(jsontext.dumps(inputs))["sha256"]))
        if not found and len(inputs) == 1:  # an imported step's input is the argument itself, without its name
            found = [s for s in self._by_input.get((label, input_digest(*inputs.values())), []) if "code" not in s]
        return found or []

    def _failure(self, step: dict[str, Any]) -> Answer | str:
        """The exception as the same class, with its message and status. No constructor of the user's is called."""
        recorded, raised = step["error"], step.get("raised")
        raised = raised if type(raised) is dict else {"class": f"builtins:{recorded['type']}"}
        if step.get("wire", {}).get("status"):
            return Answer(step, None)  # the client is sent the same error body, and raises as it did
        if step.get("output"):
            return f"the recorded stream broke off with {recorded['type']}"
        try:
            kind = values.find_class(raised["class"], self._namespace)
            if not issubclass(kind, Exception):
                raise TypeError(kind)
            message = recorded.get("message", "")
            error = kind.__new__(kind)
            error.args = (message,)
            vars(error).update({"message": message} | {key: raised[key] for key in _STATUSES if key in raised})
        except Exception:
            return f"the recorded call raised {recorded['type']}, which cannot be rebuilt here"
        return Answer(step, None, error=error)

    def _rebuilt(self, step: dict[str, Any]) -> Answer | str:
        if "error" in step:
            return f"the recorded call raised {step['error']['type']}"
        if "output" not in step:
            return "its answer was not captured"
        if "output_loss" in step:
            part = values.lossy_part(step["output"])
            return f"its recorded answer is {step['output_loss']}" + (f"; see {part}" if part else "")
        try:
            return Answer(step, *(values.decode(step.get(key), self._namespace) for key in ("output", "returned")))
        except Refused as refusal:
            return refusal.message.rstrip(".")


def _attempts(step: dict[str, Any]) -> int:
    """A request that failed every time that its client tried it is one step, and fails as often again."""
    return step.get("wire", {}).get("attempts", 1) if "error" in step else 1


def raised_as(error: BaseException) -> dict[str, Any]:
    """What a record needs, beside the message, for the exception to be raised again."""
    statuses = {key: value for key, value in vars(error).items() if key in _STATUSES and type(value) is int}
    kind: type = type(error)
    return {"class": values.class_name(kind), **statuses}


def input_digest(inputs: Any, *, with_keys: bool = False) -> str:
    """The same whichever credentials the inputs hold, unless `with_keys`."""
    found = _comparable(inputs, None if with_keys else "")
    return jsontext.digest(found if with_keys else credentials.out_of(found))


def _recorded_digest(step: dict[str, Any]) -> str:
    held = step.get("input")
    if step.get("input_loss") == "cut" and "wire" not in step and type(held) is dict and "sha256" in held:
        return str(held["sha256"])
    if type(step.get("wire")) is dict and type(held) is dict:
        held = requests.comparable(step["wire"].get("api"), held)
    return str(step.get("input_digest") or input_digest(held))


def _comparable(value: Any, name: str | None) -> Any:
    """Without the modules of classes, so that moving or renaming a file changes no call. No `name` keeps the keys."""
    if type(value) is list:
        return [_comparable(child, name and "") for child in value]
    if type(value) is not dict:
        return credentials.LEFT_OUT if name is not None and credentials.is_credential(name, value) else value
    if value.get(TAG) == "secret":
        return credentials.LEFT_OUT
    found = {key: _comparable(child, None if name is None else key) for key, child in value.items()}
    if TAG in found and type(found.get("class")) is str:
        found["class"] = found["class"].rpartition(":")[2]
    return found
