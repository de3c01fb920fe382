"""An item that arrives in parts: steps may be appended while it runs, and even after it has finished."""

from __future__ import annotations

from typing import Any

from papayya.core import jsontext
from papayya.core.record import Record, error_of, last_step

INCOMPLETE = "Incomplete"  # the error type of an item that went silent while it ran
_INPUT_KEYS = ("input", "input_source", "input_loss", "input_ref")
_OUTPUT_KEYS = ("output", "output_loss")


def append_steps(stored: Record, sent: Record) -> Record | None:
    """Add the steps whose `key` is new, and the ending if there was none. None when `sent` adds nothing.

    Only an INCOMPLETE ending is ever replaced. An item with no input may bring one with its first step, or when it is
    sent whole again, unless a purge took it.
    """
    ended, ends = last_step(stored) is not None, last_step(sent) is not None
    steps = stored["steps"][:-1] if ended else stored["steps"]
    seen = {step.get("key") for step in steps} | {None}
    late = [step for step in (sent["steps"][:-1] if ends else sent["steps"]) if step.get("key") not in seen]
    merged: Any = {**stored, "steps": steps + late}
    supplied = (ends or not steps) and _has_input(sent) and not (_has_input(stored) or stored.get("purged"))
    if supplied:
        merged |= {key: value for key, value in sent.items() if key in _INPUT_KEYS}
    if ends and (not ended or (is_incomplete(stored) and not is_incomplete(sent))):
        merged["steps"].append(echoed(merged["steps"], spelt_out(sent)))
        merged["running"] = False
        if "duration_ms" in sent:
            merged["duration_ms"] = sent["duration_ms"]
        return merged
    if ended:
        merged["steps"].append(echoed(merged["steps"], spelt_out(stored)))
    return merged if late or supplied else None


def is_incomplete(record: Record) -> bool:
    error = error_of(record)
    return error is not None and error["type"] == INCOMPLETE


def spelt_out(record: Record) -> Any:
    """The ending with its own output, for when the step that it echoes may not stay before it."""
    ending = record["steps"][-1]
    if not ending.get("echo"):
        return ending
    shared = {key: value for key, value in record["steps"][-2].items() if key in _OUTPUT_KEYS}
    return {key: value for key, value in ending.items() if key != "echo"} | shared


def echoed(steps: list[Any], ending: Any) -> Any:
    """The ending as it is stored after `steps`: an output that the last of them holds is not stored again."""
    before = steps[-1] if steps else {}
    if "output" not in ending or "output" not in before or ending.get("output_loss") != before.get("output_loss"):
        return ending
    if "answer" in ending.get("llm", ()) or not jsontext.same(before["output"], ending["output"]):
        return ending
    return {key: value for key, value in ending.items() if key not in _OUTPUT_KEYS} | {"echo": True}


def _has_input(record: Record) -> bool:
    return "input" in record or "input_ref" in record
