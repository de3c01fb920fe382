"""Running a check on one record. Whatever the check does, the result is a finding."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable
from typing import Any

from papayya.core import credentials, values
from papayya.core import record as rec
from papayya.core.errors import Refused
from papayya.core.findings import ERROR, FOUND, PASSED, REASON_CHARS, UNREADABLE, Finding
from papayya.core.record import Record, Step
from papayya.core.tags import tags_of
from papayya.sdk import steps
from papayya.sdk.checks.declaring import Check, declared
from papayya.sdk.recording.finishing import resolved
from papayya.sdk.recording.item_call import ItemCall
from papayya.sdk.recording.trace import Trace

NEEDS_A_CALL = "a judge needs a live call to a model, and --recorded makes none; --live-judges allows it"


def run_named(names: Iterable[str], record: Record, *, live: bool = True) -> list[Finding]:
    checks = declared()
    absent = 'the code declares no check "{}"; declare it, or import it, in the agent\'s module'
    return [
        run(checks[name], record, live=live)
        if name in checks
        else {"check": name, "result": ERROR, "reason": absent.format(name)}
        for name in names
    ]


def run(check: Check, record: Record, *, live: bool = True) -> Finding:
    """Without `live`, no model call is made."""
    finding: Finding = {"check": check.name, "version": check.version, "result": ERROR}
    if why := _why_unreadable(check, record):
        return finding | {"result": UNREADABLE, "reason": why}
    if check.question and not live:
        return finding | {"reason": NEEDS_A_CALL}
    made: list[Step] = []
    result, reason = _call(check, record, made, live)
    finding["result"] = result
    if reason:
        finding["reason"] = credentials.out_of(reason)[:REASON_CHARS]
    if calls := [
        step["llm"]
        for step in made
        if rec.is_model_call(step) and ("error" not in step or "input_tokens" in step["llm"])
    ]:
        finding["calls"] = [{key: value for key, value in llm.items() if key != "answer"} for llm in calls]  # type: ignore[misc]
    return finding


def _call(check: Check, record: Record, made: list[Step], live: bool) -> tuple[str, str]:
    """As an item of its own that is never sent, so that its model calls are not the agent's."""
    returned: list[Any] = []
    ended: list[Any] = []

    def call() -> None:
        given, output = _rebuilt(record.get("input"), check), _rebuilt(rec.output_of(record), check)
        extras = {name: tags_of(record) if name == "tags" else _steps(record, check) for name in check.extras}
        returned.append(resolved(check.fn(given, output, **extras)))

    def follow() -> None:
        work: Any = {
            "id": record["id"],
            "mode": "redrive",
            "effects": "skip",
            "answers": "live" if live else "recorded",
        }
        item = ItemCall(Trace(work, steps=made), call, (), {}, {}, ended.append)
        with contextlib.suppress(BaseException):  # it is in the record
            steps.like(call, lambda: item)()

    thread = threading.Thread(target=follow, name="papayya-check", daemon=True)
    thread.start()
    thread.join(check.timeout_seconds)
    if not ended:
        return ERROR, f"It gave no result within {check.timeout_seconds:g} s, its timeout_seconds."
    if "stopped_at" in ended[0]:
        return ERROR, "it calls a model, and --recorded makes no call; --live-judges allows it"
    if error := rec.error_of(ended[0]):
        return ERROR, f"{error['type']}: {error.get('message', '')}"
    if returned[0] is None or isinstance(returned[0], str):
        return (FOUND, str(returned[0])) if returned[0] else (PASSED, "")
    return ERROR, f"It returned a {type(returned[0]).__name__}. A check returns None, or a reason as text."


def _why_unreadable(check: Check, record: Record) -> str:
    if record.get("purged"):
        return "Its values were purged."
    if record.get("input_ref") is not None:
        return "Only a reference to its input was recorded."
    last = rec.holder(record["steps"], -1)
    losses = {"Its input": record.get("input_loss"), "Its output": last.get("output_loss")}
    if "steps" in check.extras:
        losses |= {
            f'Its "{step["label"]}" step': step["output_loss"] for step in record["steps"] if "output_loss" in step
        }
    if lost := next((f"{what} was {loss}." for what, loss in losses.items() if loss in ("cut", "redacted")), ""):
        return lost
    return "" if "output" in last or rec.error_of(record) else "Its output was not captured."


def _steps(record: Record, check: Check) -> list[dict[str, Any]]:
    return [
        {
            "label": step["label"],
            "input": _rebuilt(step.get("input"), check),
            "output": _rebuilt(rec.holder(record["steps"], at).get("output"), check),
            "answer": step["llm"].get("answer") if "llm" in step else None,
            "error": step.get("error"),
        }
        for at, step in enumerate(record["steps"][:-1])
    ]


def _rebuilt(value: Any, check: Check) -> Any:
    """As the agent had it, or as plain JSON where its class is not at hand."""
    try:
        return values.decode(value, check.namespace)
    except Refused:
        return values.plain(value)
