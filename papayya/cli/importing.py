"""From a row of outputs that were produced elsewhere to a record."""

from __future__ import annotations

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from papayya.cli.rows import Row
from papayya.core.errors import Refused
from papayya.core.record import OUTPUT, Record, output_step
from papayya.core.validation import clean_record

_NAMESPACE = uuid.UUID("5b0f6c1e-8a52-4a0b-9d57-3f1c7c0e9a41")  # part of every imported item's id; never change it
_TOKEN_NAMES = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
}


@dataclass(frozen=True)
class Importer:
    """A row's identity is its agent, its file's digest and its number, so the same file adds nothing twice."""

    agent: str
    digest: str
    allow_empty: Collection[str] = ()

    @property
    def run(self) -> str:
        return str(uuid.uuid5(_NAMESPACE, f"{self.agent}\n{self.digest}"))

    def record(self, row: Row) -> Record:
        if type(row.value) is not dict:
            raise Refused('A row must be an object, such as {"id": "a1", "input": "…", "output": "…"}.')
        columns = row.columns()
        error = columns.get("error") or None
        if "output" not in columns and not error and not columns.get("steps"):
            raise Refused('The row has no "output", "error" or "steps". To execute inputs, use `papayya run`.')
        if type(columns.get("steps") or []) is not list:
            raise Refused("steps must be a list.")
        steps = [self._step(step) for step in columns.get("steps") or []]
        last: Any = {"label": OUTPUT}
        if error:
            last["error"] = error
        elif "output" in columns:
            last = output_step(steps, columns["output"])
        # When the steps report their own usage, the row's is their sum.
        if not any("input_tokens" in step.get("llm", ()) for step in steps if type(step) is dict):
            last |= _call(columns)
        record = {
            "id": str(uuid.uuid5(uuid.UUID(self.run), str(row.number))),
            "run": self.run,
            "agent": self.agent,
            "agent_version": columns.get("agent_version"),
            "created_at": columns.get("created_at") or None,
            "steps": [*steps, last | self._contract(OUTPUT)],
            **row.names(),
        }
        return clean_record(record | ({"input": columns["input"]} if "input" in columns else {}))

    def _step(self, step: Any) -> Any:
        if type(step) is not dict:
            return step
        kept = {key: step[key] for key in ("label", "input", "output", "error", "duration_ms") if key in step}
        return kept | _call(step) | self._contract(step.get("label"))

    def _contract(self, label: Any) -> dict[str, Any]:
        return {"contract": {"allow_empty": True}} if label in self.allow_empty else {}


def _call(columns: dict[str, Any]) -> dict[str, Any]:
    usage = columns.get("usage") or {}
    if type(usage) is not dict:
        raise Refused('usage must be an object, such as {"input_tokens": 12, "output_tokens": 3}.')
    llm = {kind: usage[name] for kind, names in _TOKEN_NAMES.items() for name in names if name in usage}
    if columns.get("model"):
        llm["model"] = columns["model"]
    return {"llm": llm} if llm else {}
