"""Turn what a sender calls a record into one that is safe to grade and store, or say what is wrong with it."""

from __future__ import annotations

import re
import uuid
from collections.abc import Collection
from typing import Any, cast

from papayya.core import jsontext, limits, paths, providers, values
from papayya.core import record as rec
from papayya.core.errors import Refused
from papayya.core.grading import input_of, observe
from papayya.core.marks import MOST_MARKS
from papayya.core.record import Record, Step
from papayya.core.text import identifier, optional_identifier, storable
from papayya.core.times import iso, parse_time
from papayya.core.traits.inputs import Input

REFERENCE_CHARS = 4_096
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false"}
_UUID = re.compile("-?".join(f"([0-9a-f]{{{digits}}})" for digits in (8, 4, 4, 4, 12)))  # the usual spellings
_LARGEST = 2**31 - 1
_ENVELOPE_DEPTH = 5  # record, steps, step, llm, and room for a tag


def clean_record(sent: Any) -> Record:
    """A checked copy of `sent`. A top-level `output` or `error` is shorthand for the last step."""
    if type(sent) is not dict:
        raise Refused("An item must be a JSON object.")
    jsontext.check_depth(sent, limits.VALUE_DEPTH + _ENVELOPE_DEPTH)
    record = _without_nulls(sent, "input", "output")
    record["id"] = _uuid(record.get("id"), "id")
    record["agent"] = identifier(record.get("agent", ""), "agent")
    for key in ("agent_version", "item_id", "partition_key"):
        record[key] = optional_identifier(record.get(key), key)
    if "run" in record:
        record["run"] = _uuid(record["run"], "run")
    if "created_at" in record:
        record["created_at"] = iso(parse_time(record["created_at"], "created_at"))
    _number(record, "duration_ms", "")
    _typed(record, "running", bool, "")
    _choice(record, "input_source", rec.INPUT_SOURCES, "")
    _choice(record, "input_loss", rec.LOSSES, "")
    if "input_ref" in record:
        check_reference(record["input_ref"])
    if "input" not in record:
        record["input_source"] = "none"
    record.setdefault("input_source", "submitted_input")
    record["steps"] = _steps(record)
    return cast(Record, record)


def check_reference(reference: Any) -> None:
    if len(jsontext.dumps(reference)) > REFERENCE_CHARS:
        message = f"input_ref is over {REFERENCE_CHARS:,} characters as JSON. Give a key or an address, not the input."
        raise Refused(message, field="input_ref")


def serialise(record: Record) -> str:
    """The text to store. Values past the limits are cut in `record` first, the largest first, and keep their facts."""
    text = jsontext.dumps(record)
    if len(text) <= limits.VALUE_BYTES:
        return text
    holders: list[Any] = [record, *record["steps"]]
    sizes = [(len(jsontext.dumps(h[key])), h, key) for h in holders for key in ("input", "output") if key in h]
    excess = len(text) - limits.RECORD_BYTES
    for size, holder, key in sorted(sizes, key=lambda entry: -entry[0]):
        if size <= limits.VALUE_BYTES and (excess <= 0 or size < 4_000):
            break
        if key == "output":
            _keep_facts(record["steps"], holder, input_of(record))
        holder[key] = jsontext.cut_marker(jsontext.dumps(holder[key]))
        holder[f"{key}_loss"] = "cut"
        excess -= size - len(jsontext.dumps(holder[key]))
    text = jsontext.dumps(record)
    if len(text) > limits.RECORD_BYTES:
        raise Refused(f"The item is over {limits.RECORD_BYTES // limits.MIB} MiB even with its values cut. Split it.")
    return text


def _keep_facts(steps: list[Step], cut: Step, given: Input) -> None:
    sharing = [position for position in range(len(steps)) if rec.holder(steps, position) is cut]
    for position, seen in [(position, observe(steps, position, given)) for position in sharing]:
        steps[position]["observed"] = seen
    cut.get("llm", {}).pop("answer", None)


def _steps(record: dict[str, Any]) -> list[Step]:
    _typed(record, "steps", list, "")
    sent = record.get("steps", [])
    if len(sent) > limits.STEPS_PER_ITEM:
        raise Refused(f"The item has {len(sent):,} steps; the limit is {limits.STEPS_PER_ITEM:,}. Split the work.")
    steps = [_step(step, f"steps[{position}].") for position, step in enumerate(sent)]
    if "error" in record:
        record.pop("output", None)
        steps.append(_step({"label": rec.OUTPUT, "error": record.pop("error")}, ""))
    elif "output" in record:
        steps.append(rec.output_step(steps, record.pop("output")))
    elif not record.get("running") and not (steps and steps[-1]["label"] == rec.OUTPUT):
        steps.append({"label": rec.OUTPUT})
    for position, step in enumerate(steps):
        if step.get("echo") and (position == 0 or steps[position - 1].get("echo")):
            raise Refused(f"steps[{position}].echo is set, but the step before holds no output. Send the output.")
    return steps


def _step(sent: Any, at: str) -> Step:
    if type(sent) is not dict:
        raise Refused(f"{at[:-1]} must be an object with a label.")
    step = _without_nulls(sent, "input", "output")
    step["label"] = identifier(step.get("label", ""), f"{at}label")
    _number(step, "duration_ms", at)
    for key in step.keys() & _STEP_PARTS.keys():
        _STEP_PARTS[key](step, key, at)
    return cast(Step, step)


def _error(step: dict[str, Any], key: str, at: str) -> None:
    if type(step[key]) is str:
        step[key] = {"type": "Error", "message": step[key]}
    error = _part(step, key, at)
    error.setdefault("type", "Error")
    for name in ("type", "message", "traceback"):
        _typed(error, name, str, f"{at}error.")
    _choice(error, "category", rec.ERROR_CATEGORIES, f"{at}error.")


def _contract(step: dict[str, Any], key: str, at: str) -> None:
    contract, at = _part(step, key, at), f"{at}contract."
    _typed(contract, "expect_fields", list, at)
    if "expect_fields" in contract:
        contract["expect_fields"] = [identifier(path, f"{at}expect_fields") for path in contract["expect_fields"]]
    _count(contract, "expect_count", at)
    _typed(contract, "expect_coverage", list, at)
    _typed(contract, "allow_empty", bool, at)


def _checks(step: dict[str, Any], key: str, at: str) -> None:
    _typed(step, key, list, at)
    if any(type(check) is not dict or type(check.get("reason") or "") is not str for check in step[key]):
        raise Refused(f"{at}checks must be objects whose reason, if any, is text.")


def _llm(step: dict[str, Any], key: str, at: str) -> None:
    _typed(step, key, dict, at)
    llm = step[key] = _without_nulls(step[key], "answer")
    at = f"{at}llm."
    if "output" in step and not {"answer", "wrapper"} & llm.keys() and "observed" not in step:
        output = values.plain(step["output"])  # the sender may have left it to us to read the provider's reply
        if "stream" in step and type(output) is list:
            read = providers.read_stream(output, ended=step["stream"] == "complete")
        else:
            read = providers.read_reply(output)
        llm = step[key] = {**(read or {}), **llm}
    if "model" in llm:
        llm["model"] = optional_identifier(llm["model"], f"{at}model") or ""
    _typed(llm, "provider", str, at)
    _typed(llm, "host", str, at)
    _choice(llm, "stop_reason", rec.STOP_REASONS, at)
    for kind in rec.TOKEN_KINDS:
        _count(llm, kind, at, limits.TOKENS_PER_STEP)


def _observed(step: dict[str, Any], key: str, at: str) -> None:
    seen, at = _part(step, key, at), f"{at}observed."
    _typed(seen, "reason", str, at)
    _typed(seen, "partial", bool, at)
    _count(seen, "size", at)
    _count(seen, "count", at)
    _typed(seen, "paths", dict, at)
    found = seen.get("paths", {})
    if len(found) > 2 * paths.MOST_PATHS or not all(
        len(path) <= limits.NAME_CHARS and storable(path) and state in paths.STATES for path, state in found.items()
    ):
        raise Refused(f"{at}paths must map each field's path to one of {', '.join(paths.STATES)}.")
    _typed(seen, "marks", list, at)
    marks = seen.get("marks", [])
    if len(marks) > MOST_MARKS or not all(
        type(m) is str and len(m) < 2 * limits.NAME_CHARS and storable(m) for m in marks
    ):
        raise Refused(f'{at}marks must list at most {MOST_MARKS:,} conditions, such as "is:declines".')


_STEP_PARTS = {
    "error": _error,
    "contract": _contract,
    "checks": _checks,
    "llm": _llm,
    "observed": _observed,
    "key": lambda step, key, at: _typed(step, key, str, at),
    "echo": lambda step, key, at: _typed(step, key, bool, at),
    "input_loss": lambda step, key, at: _choice(step, key, rec.LOSSES, at),
    "output_loss": lambda step, key, at: _choice(step, key, rec.LOSSES, at),
}


def _without_nulls(sent: dict[str, Any], *kept: str) -> dict[str, Any]:
    return {key: value for key, value in sent.items() if value is not None or key in kept}


def _part(holder: dict[str, Any], key: str, at: str) -> dict[str, Any]:
    _typed(holder, key, dict, at)
    part = holder[key] = _without_nulls(holder[key])
    return part


def _uuid(value: Any, name: str) -> str:
    if type(value) is str and (parts := _UUID.fullmatch(value)):
        return "-".join(parts.groups())
    try:
        return str(uuid.UUID(value))
    except (ValueError, TypeError, AttributeError):
        raise Refused(f"{name} must be a UUID. Your own name for an item goes in item_id.", field=name) from None


def _typed(holder: dict[str, Any], key: str, kind: type, at: str) -> None:
    if key in holder and type(holder[key]) is not kind:
        raise Refused(f"{at}{key} must be {_KINDS[kind]}.", field=at + key)


def _choice(holder: dict[str, Any], key: str, choices: Collection[str], at: str) -> None:
    if key in holder and holder[key] not in choices:
        raise Refused(f"{at}{key} must be one of {', '.join(choices)}.", field=at + key)


def _count(holder: dict[str, Any], key: str, at: str, most: int = _LARGEST) -> None:
    if key in holder and not (type(holder[key]) is int and 0 <= holder[key] <= most):
        raise Refused(f"{at}{key} must be a whole number from 0 to {most:,}.", field=at + key)


def _number(holder: dict[str, Any], key: str, at: str) -> None:
    if key in holder and not (type(holder[key]) in (int, float) and 0 <= holder[key] < 1e12):
        raise Refused(f"{at}{key} must be a number of milliseconds, 0 or more.", field=at + key)
