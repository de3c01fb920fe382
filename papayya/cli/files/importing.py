"""From a row of outputs that were produced elsewhere to a record."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from papayya.cli import output
from papayya.cli.files import batchresults, exports
from papayya.cli.files.columns import TAG_PREFIX, Kind, Layout
from papayya.cli.files.inputs import ITEM_FIELDS, names_and_input
from papayya.cli.files.reader import Row, RowFile
from papayya.core.errors import Refused
from papayya.core.grading import OUTCOMES, grade
from papayya.core.providers import normal_stop_reason, read_reply, read_usage
from papayya.core.record import OUTPUT, Llm, Record, error_of, output_of, output_step
from papayya.core.text import clip, counted
from papayya.core.validation import clean_record
from papayya.sdk.recording.failures import describe_error, describe_text

NAMESPACE = uuid.UUID("5b0f6c1e-8a52-4a0b-9d57-3f1c7c0e9a41")  # part of every imported item's id; never change it
_RESULTS = ("output", "error", "steps")
_NO_ERROR = ("false", "False", "FALSE", "0")
LAYOUT = Layout(
    ITEM_FIELDS
    | {
        "output": Kind.PAYLOAD,
        "error": Kind.DETAIL,
        "model": Kind.NAME,
        "usage": Kind.DETAIL,
        "input_tokens prompt_tokens": Kind.COUNT,
        "output_tokens completion_tokens": Kind.COUNT,
        "stop_reason finish_reason": Kind.DETAIL,
        "agent_version": Kind.NAME,
        "created_at": Kind.TIME,
        "duration_ms": Kind.NUMBER,
        "steps": Kind.DETAIL,
    },
    telling=_RESULTS,
    is_export=exports.recognises,
    also_known=("custom_id", *exports.COLUMNS),
)


class Importer:
    """A row's identity is its agent, its file's digest and its number, so the same file adds nothing twice."""

    def __init__(
        self, rows: RowFile, agent: str, allow_empty: Collection[str], requests: batchresults.Requests | None
    ) -> None:
        self._rows, self._agent, self._allow_empty, self._requests = rows, agent, allow_empty, requests
        self._run = uuid.uuid5(NAMESPACE, f"{agent}\n{rows.identity}")
        self.run = str(self._run)
        self.is_batch = self._output_missed = False
        self.without_input = 0

    def require_columns(self) -> None:
        if self.is_batch:
            return
        if self._requests:
            raise Refused(f"{self._rows.name} holds no OpenAI or Anthropic batch results. Leave out --requests.")
        if "custom_id" in (seen := self._rows.columns.seen) and seen.keys() & {"body", "params"}:
            raise Refused(f"{self._rows.name} holds a batch's requests. Import its results, with this as --requests.")
        # A column of errors is enough only while every row has one.
        needed = ("output", "steps") if self._output_missed else _RESULTS
        self._rows.columns.require(self._rows.name, *needed, advice=" To execute inputs, use `papayya run`.")

    def record(self, row: Row) -> Record:
        if type(row.value) is not dict:
            raise Refused('A row must be an object, such as {"id": "a1", "input": "…", "output": "…"}.')
        fields = self._of_batch(row) if batchresults.is_result(row.value) else row.fields
        record = clean_record(
            {
                "id": str(uuid.uuid5(self._run, str(row.number))),
                "run": self.run,
                "agent": self._agent,
                "agent_version": fields.get("agent_version"),
                "created_at": fields.get("created_at"),
                "duration_ms": fields.get("duration_ms"),
                "steps": self._steps(fields),
                **names_and_input(fields),
            }
        )
        self.without_input += "input" not in record and "input_ref" not in record
        return record

    def _of_batch(self, row: Row) -> dict[str, Any]:
        self.is_batch = True
        fields = batchresults.fields_of(row.value)
        if self._requests:
            body = fields["input"] = self._requests.body(fields["item_id"])
            fields["model"] = fields.get("reply", {}).get("model") or body.get("model")
        # The row's own `id` and `error` are the provider's, and have been read as such.
        chosen = self._rows.columns.mapped.keys() | {"tenant", "agent_version", "tags"}
        return fields | {
            name: value for name, value in row.fields.items() if name in chosen or name.startswith(TAG_PREFIX)
        }

    def _steps(self, fields: dict[str, Any]) -> list[Any]:
        error = None if fields.get("error") in _NO_ERROR else fields.get("error")
        if "output" not in fields and not error and not fields.get("steps"):
            self._output_missed = True
            wanted = self._rows.columns.mapped.get("output", "output")
            raise Refused(f'The row has no "{wanted}", "error" or "steps". To execute inputs, use `papayya run`.')
        if type(fields.get("steps") or []) is not list:
            raise Refused('steps must be a JSON list, such as [{"label": "search", "output": "…"}].')
        steps = [self._step(step) for step in fields.get("steps") or []]
        last: Any = {"label": OUTPUT}
        llm = _call(fields)
        if error:
            last["error"] = _error(error)
        elif "output" in fields:
            # An output that echoes the step before is graded by that step's stop reason, and would lose its own.
            before: list[Any] = [step for step in steps[-1:] if type(step) is dict]
            stops = (None, *(step.get("llm", {}).get("stop_reason") for step in before))
            last = output_step(before if llm.get("stop_reason") in stops else [], fields["output"])
        if any("input_tokens" in step.get("llm", ()) for step in steps if type(step) is dict):
            # When the steps report their own usage, the row's is their sum.
            llm = {key: value for key, value in llm.items() if key != "model" and not key.endswith("_tokens")}
        return [*steps, last | ({"llm": llm} if llm else {}) | self._contract(OUTPUT)]

    def _step(self, step: Any) -> Any:
        if type(step) is not dict:
            return step
        kept = {key: step[key] for key in ("label", "input", "output", "duration_ms") if key in step}
        kept |= {"error": _error(step["error"])} if step.get("error") else {}
        llm = _call({key: value for key, value in step.items() if key != "reply"})
        return kept | ({"llm": llm} if llm else {}) | self._contract(step.get("label"))

    def _contract(self, label: Any) -> dict[str, Any]:
        return {"contract": {"allow_empty": True}} if label in self._allow_empty else {}


def shown(record: Record) -> dict[str, Any]:
    known: Any = record
    names = {key: known.get(key) for key in ("item_id", "created_at", "agent_version", "tags", "input", "input_ref")}
    result = {"output": output_of(record), "error": error_of(record), "steps": len(record["steps"]) - 1 or None}
    llm = {key: value for key, value in record["steps"][-1].get("llm", {}).items() if not key.startswith("provider")}
    graded = grade(record)
    verdict = {"outcome": graded.outcome, "reason": graded.reason or None}
    return {"item_id": None, "tenant": record["partition_key"]} | names | result | llm | verdict


def report(receipts: Iterable[Any], result: dict[str, Any], as_json: bool, noun: str = "row") -> int:
    """Print what the server stored. Returns how many it rejected."""
    totals, counts = Counter(imported=0, duplicates=0, rejected=0), Counter(dict.fromkeys(OUTCOMES, 0))
    for receipt in receipts:
        totals.update(imported=receipt["stored"], duplicates=receipt["duplicates"], rejected=len(receipt["rejected"]))
        counts.update(receipt["counts"])
    if as_json:
        output.emit(result | totals | {"counts": counts})
        return totals["rejected"]
    graded = ", ".join(f"{number:,} {outcome}" for outcome, number in counts.items())
    output.say(f"Imported {counted(totals['imported'], 'item')} as run {result['run']}: {graded}.")
    if duplicates := totals["duplicates"]:
        output.say(f"{counted(duplicates, noun)} of this file had been imported before, and stay as they were.")
    return totals["rejected"]


def _error(given: Any) -> Any:
    if type(given) is not dict:
        return describe_text(str(given))
    found = describe_error(str(given.get("type")), str(given.get("message")))
    return given | {"category": given.get("category") or found["category"]}


def _logged_reply(result: Any) -> Llm:
    """A provider's whole reply is graded by the answer in it. Keys such as `model` and `choices` do not make one."""
    reply = read_reply(result) or {}
    is_certain = "input_tokens" in reply or reply.get("stop_reason", "other") != "other"
    return reply if "answer" in reply and is_certain else {}


def _call(fields: dict[str, Any]) -> dict[str, Any]:
    llm: dict[str, Any] = dict(fields["reply"] if "reply" in fields else _logged_reply(fields.get("output")))
    if usage := fields.get("usage"):
        if type(usage) is not dict:
            raise Refused('usage must be an object, such as {"input_tokens": 12, "output_tokens": 3}.')
        llm |= read_usage(usage)
    llm |= {key: fields[key] for key in ("model", "input_tokens", "output_tokens") if fields.get(key) is not None}
    if word := fields.get("stop_reason") or fields.get("finish_reason"):
        llm |= {"stop_reason": normal_stop_reason(word), "provider_stop_reason": clip(str(word))}
    return llm
