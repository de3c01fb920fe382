"""An item that arrives in parts: steps may be appended while it runs, and even after it has finished."""

from __future__ import annotations

from typing import Any

from papayya.core.record import Record, error_of, last_step

INCOMPLETE = "Incomplete"  # the error type of an item that went silent while it ran


def append_steps(stored: Record, sent: Record) -> Record | None:
    """Add the steps whose `key` is new, and the ending if there was none. None when `sent` adds nothing.

    Only an INCOMPLETE ending is ever replaced.
    """
    ended, ends = last_step(stored) is not None, last_step(sent) is not None
    steps = stored["steps"][:-1] if ended else stored["steps"]
    seen = {step.get("key") for step in steps} | {None}
    late = [step for step in (sent["steps"][:-1] if ends else sent["steps"]) if step.get("key") not in seen]
    merged: Record = {**stored, "steps": steps + late}
    if ends and (not ended or (_incomplete(stored) and not _incomplete(sent))):
        merged["steps"].append(_spelt_out(sent))
        merged["running"] = False
        if "duration_ms" in sent:
            merged["duration_ms"] = sent["duration_ms"]
        return merged
    if ended:
        merged["steps"].append(_spelt_out(stored))
    return merged if late else None


def _incomplete(record: Record) -> bool:
    error = error_of(record)
    return error is not None and error["type"] == INCOMPLETE


def _spelt_out(record: Record) -> Any:
    """The ending with its own output, for when the step that it echoes may not stay before it."""
    ending = record["steps"][-1]
    if not ending.get("echo"):
        return ending
    shared = {key: value for key, value in record["steps"][-2].items() if key in ("output", "output_loss")}
    return {key: value for key, value in ending.items() if key != "echo"} | shared
