"""The fixture format: one item as one JSON file, to keep in a repository for years.

The top level is version 2 of the published Papayya client's format, which refuses unknown keys inside `steps`. All
that we add is under the key `papayya`, with a version of its own. No value is stored twice that the published format
does not store twice itself.
"""

from __future__ import annotations

import re
import uuid
from dataclasses import dataclass
from typing import Any

from papayya.core import record as rec
from papayya.core.errors import Refused
from papayya.core.grading import OUTCOMES
from papayya.core.record import Record
from papayya.core.validation import clean_record
from papayya.core.verdicts import Symptom, symptoms_of

FIXTURE_VERSION = 2
EXTENSION_VERSION = 2  # adds `where` to the symptom. A fixture with none is written as 1, which older SDKs read
_AT_TOP = ("id", "agent", "agent_version", "item_id", "partition_key", "created_at", "input", "input_source", "steps")


@dataclass(slots=True)
class Fixture:
    record: Record
    outcome: str
    reason: str = ""
    cost_usd: str | None = None
    symptom: Symptom | None = None
    guard: bool = False  # a healthy item, pulled to show that a fix breaks nothing
    profile: str = ""  # the name of the file beside it; none before there were profiles


def file_name(item_id: str | None, id: str) -> str:
    """The same for one item every time, different for any two, and safe on every file system."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", item_id or "").strip("-")[:60]
    return f"{stem or 'item'}-{uuid.UUID(id).hex}.json"


def write_fixture(
    item: dict[str, Any], *, cohort: Any, symptom: Symptom | None, guard: bool = False, profile: str = ""
) -> dict[str, Any]:
    """The document for `item`, which is in the API's form with its `record` and the facts of its `steps`."""
    record: Record = item["record"]
    error = rec.error_of(record)
    steps = list(zip(record["steps"], item["steps"], strict=True))
    listed = steps[:-1] if rec.last_step(record) else steps
    # A reader that knows nothing of `input_loss` must not take a lossy input for the original.
    usable = not rec.input_problem(record)
    attempts: dict[str, int] = {}
    trace = []
    for position, (step, facts) in enumerate(listed):
        attempts[step["label"]] = attempts.get(step["label"], 0) + 1
        output = rec.holder(record["steps"], position).get("output")
        trace.append(
            {
                "label": step["label"],
                "attempt": attempts[step["label"]],
                "outcome_status": facts["outcome"],
                "outcome_reason": facts["reason"],
                "duration_ms": round(step.get("duration_ms", 0)),
                "cost_usd": float(facts["cost_usd"] or 0),
                "input_snapshot": step.get("input"),
                "output_snapshot": output,
                "result": output,
            }
        )
    return {
        "papayya_fixture_version": FIXTURE_VERSION,
        "record_id": item["id"],
        "item_id": item["item_id"],
        "agent": item["agent"],
        "agent_version": item["version"],
        "partition_key": item["tenant"],
        "created_at": item["created_at"],
        "input": record.get("input") if usable else None,
        "input_source": record["input_source"] if usable else "none",
        "recorded_output": rec.output_of(record),
        "worst_outcome_status": item["outcome"],
        "status": "failed" if error else "completed",
        "error": error and f"{error['type']}: {error.get('message', '')}",
        "error_category": error and error.get("category", "code"),
        "steps": trace,
        "cohort": cohort,
        "pulled_at": None,  # left empty, so that pulling again changes no file
        "papayya": {
            "version": EXTENSION_VERSION if "where" in (symptom or {}) else 1,
            "reason": item["reason"],
            "cost_usd": item["cost_usd"],
            "symptom": symptom,
            "guard": guard,
            **({"profile": profile} if profile else {}),
            "record": {k: v for k, v in record.items() if k not in _AT_TOP or (not usable and k.startswith("input"))},
            # `holds` names the values that live above, which tells a null from one that was not captured.
            "steps": [_step_extras(step, last=position == len(listed)) for position, (step, _) in enumerate(steps)],
        },
    }


def read_fixture(document: Any) -> Fixture:
    """Read one of ours, or one written by the published client."""
    version = document.get("papayya_fixture_version") if type(document) is dict else None
    if type(version) is not int:
        raise Refused("This is not a fixture: it has no papayya_fixture_version. Move it out of the folder.")
    try:
        ours = document.get("papayya") or {}
        if version > FIXTURE_VERSION or ours.get("version", 0) > EXTENSION_VERSION:
            raise Refused("A newer Papayya wrote this fixture. Upgrade to read it.")
        outcome = "failed" if document.get("status") == "failed" else document["worst_outcome_status"]
        if outcome not in OUTCOMES:
            raise Refused(f"Its worst_outcome_status must be one of {', '.join(OUTCOMES)}. Pull it again.")
        symptom = ours.get("symptom")
        symptoms_of(symptom)  # raises if it is malformed
        if symptom and type(symptom.get("checks", {})) is not dict:
            raise Refused("Its symptom's checks must be an object. Pull it again.")
        first_reason = next((step["outcome_reason"] for step in document["steps"] if step.get("outcome_reason")), "")
        return Fixture(
            clean_record(_record(document, ours)),
            outcome,
            ours.get("reason") or first_reason,
            ours.get("cost_usd"),
            symptom,
            bool(ours.get("guard")),
            ours.get("profile", "").rpartition("/")[2],
        )
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        part = f"it lacks {error}" if isinstance(error, KeyError) else "a part of it has the wrong form"
        raise Refused(f"The fixture is damaged: {part}. Pull it again.") from None


def _step_extras(step: rec.Step, *, last: bool) -> dict[str, Any]:
    holds = [key for key in (("output",) if last else ("input", "output")) if key in step]
    return {"holds": holds, **{key: value for key, value in step.items() if key not in holds}}


def _record(document: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    record = {key: document.get(key) for key in _AT_TOP if key in document}
    record["id"] = document["record_id"]
    values = [
        {"label": step["label"], "input": step.get("input_snapshot"), "output": step.get("result")}
        for step in document["steps"]
    ]
    if not ours:
        ending = {"error": document["error"]} if document.get("error") else {"output": document.get("recorded_output")}
        return record | {"steps": values, **ending}
    values.append({"output": document["recorded_output"]})
    record["steps"] = [
        {key: value for key, value in extras.items() if key != "holds"} | {key: held[key] for key in extras["holds"]}
        for extras, held in zip(ours["steps"], values, strict=False)
    ]
    return record | ours["record"]
