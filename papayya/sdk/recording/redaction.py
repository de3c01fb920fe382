"""The `redact=` hook: it sees every recorded value before the value leaves the process. Facts are taken first."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable
from typing import Any

from papayya.core import jsontext, values
from papayya.core.grading import observe
from papayya.core.jsontext import TAG
from papayya.core.marks import path_of
from papayya.core.record import Contract, Observed, Step
from papayya.core.tags import REDACTED
from papayya.core.traits.inputs import Input
from papayya.sdk.notices import say_once
from papayya.sdk.recording.recorded import input_digest

Hook = Callable[[Any], Any]


def of_step(steps: list[Step], hook: Hook, given: Input) -> Step:
    """A redacted copy of the last of `steps`. The one before it is there if the last echoes it."""
    step = _copy(steps[-1], hook)
    if "error" not in step:
        seen = step["observed"] = observe(steps, len(steps) - 1, given)
        if seen.get("paths"):
            source = _copy(_answer_of(steps[-2]), hook) if step.get("echo") else step
            if source.get("output_loss") == "redacted":
                step["observed"] = _without_hidden_keys(seen, source, step.get("contract", {}))
    return step


def _answer_of(step: Any) -> Any:
    return {key: step[key] for key in ("label", "output", "llm", "stream") if key in step}


def _without_hidden_keys(seen: Observed, redacted: Step, contract: Contract) -> Observed:
    """A path spells out keys, so it may leave only if they do. A contract's paths are in the user's code anyway."""
    shown = set(observe([_answer_of(redacted)], 0).get("paths", ()))
    shown.update(prefix + path for path in contract.get("expect_fields", ()) for prefix in ("", "[]."))
    kept = {path: state for path, state in seen["paths"].items() if path in shown}
    marks = [mark for mark in seen.get("marks", ()) if re.sub(r"(\[\])+$", "", path_of(mark)) in ("", *shown)]
    return {**seen, "paths": kept, "partial": seen.get("partial", False) or kept != seen["paths"], "marks": marks}


def _copy(original: Step, hook: Hook) -> Step:
    step: Any = dict(original)
    if apply(step, "input", hook) and step.keys() & {"code", "tool"}:
        step["input_digest"] = input_digest(original["input"])
    apply(step, "output", hook)
    for part, names in (("llm", ["answer"]), ("error", ["message", "traceback"]), ("contract", ["expect_coverage"])):
        if part in step:
            step[part] = _of_parts(step[part], names, hook)
    if "checks" in step:
        step["checks"] = [_of_parts(check, ["reason", "error"], hook) for check in step["checks"]]
    if "grounding" in step:
        step["grounding"] = _of_grounding(step["grounding"], hook)
    if "returned" in step:
        step["returned"] = scrubbed(step["returned"], hook)
    if step.get("llm") != original.get("llm") or ("stream" in step and _spans_chunks(step.get("output"), hook)):
        # The hook found something in the whole answer that it may not have seen in the envelope's pieces.
        step["output"], step["output_loss"] = REDACTED, "redacted"
    return step


def apply(holder: dict[str, Any], key: str, hook: Hook) -> bool:
    """Redact `holder[key]`, and mark it if that changed it."""
    if key not in holder or jsontext.same(cleaned := scrubbed(holder[key], hook), holder[key]):
        return False
    holder[key], holder[f"{key}_loss"] = cleaned, "redacted"
    return True


def scrubbed(value: Any, hook: Hook) -> Any:
    """The hook is given a copy of each part of `value`, innermost first, so it need not recurse."""
    if type(value) is dict and TAG in value and "value" in value:
        parts = ("value", "keys", "private")
        return {key: scrubbed(child, hook) if key in parts else child for key, child in value.items()}
    if type(value) is dict:
        value = {key: scrubbed(child, hook) for key, child in value.items()}
    elif type(value) is list:
        value = [scrubbed(child, hook) for child in value]
    try:
        return _as_json(hook(copy.copy(value)))
    except Exception as error:
        say_once(
            f"The redact hook raised {type(error).__name__}, so the value that it was given is recorded as {REDACTED}."
        )
        return REDACTED


def _as_json(value: Any) -> Any:
    try:
        jsontext.dumps(value)
    except (TypeError, ValueError):
        return values.encode(value)[0]
    return value


def _of_parts(part: dict[str, Any], names: list[str], hook: Hook) -> dict[str, Any]:
    part = dict(part)
    for name in part.keys() & names:
        cleaned = scrubbed(part[name], hook)
        if name != "answer" and (type(cleaned) is not type(part[name]) or (part[name] and not cleaned)):
            cleaned = [] if name == "expect_coverage" else REDACTED  # the record's form, and a failed check, must last
        part[name] = cleaned
    return part


def _of_grounding(entries: list[dict[str, Any]], hook: Hook) -> list[dict[str, Any]]:
    """Bytes that are not text are left out, as the hook cannot judge them."""
    kept = []
    for entry in entries:
        shown = {key: str(scrubbed(entry[key], hook)) for key in ("uri", "text", "path") if key in entry}
        cleaned = {key: part for key, part in entry.items() if key != "base64"} | shown
        kept.append(cleaned | {"loss": "redacted"} if cleaned != entry and entry["kind"] == "evidence" else cleaned)
    return kept


def _spans_chunks(chunks: Any, hook: Hook) -> bool:
    text = "".join(chunk for chunk in chunks if type(chunk) is str) if type(chunks) is list else ""
    return bool(text) and scrubbed(text, hook) != text
