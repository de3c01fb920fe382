"""Replay of one of our own runs: the agent's code, run again on the recorded results as `verify --recorded` does."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from papayya.core import jsontext
from papayya.core import record as rec
from papayya.core.errors import Refused
from papayya.core.sealing import evidence_entry
from papayya.core.validation import clean_record, serialise
from papayya.evidence.format.exact import restored
from papayya.evidence.format.findings import Unreadable
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.reading import Json, Trace
from papayya.evidence.producers import items
from papayya.evidence.producers.acts import acts_of, call_key
from papayya.evidence.producers.items import Act
from papayya.sdk.agents import Agent
from papayya.sdk.verify.deadline import within_time
from papayya.sdk.work import input_of

_OF_THE_RECORDING = ("failed_attempts", "concurrent")  # how the original went, which no replay repeats
_OF_THE_SEAL = (*_OF_THE_RECORDING, "parent", "no_output")


class Recording:
    """A run turned back into a record. Raises `Unreadable`, of the trace, if it cannot be."""

    def __init__(self, folder: Folder, spec: Json, trace: Trace) -> None:
        self._folder, self._spec, self._trace = folder, spec, trace
        self._acts = items.acts_in(trace)
        held = spec["constraints"]
        try:
            record = {key: restored(held[key]) for key in held if key.startswith(("input", "agent", "item_", "part"))}
            steps = [self._step(position) for position in range(len(self._acts))]
            self.record = clean_record(record | {"id": held["item"], "steps": steps})
        except (Refused, LookupError, TypeError, ValueError) as error:
            raise Unreadable(f"holds a step that is not as Papayya records it ({str(error).rstrip('.')})") from None

    def replay(self, agent: Agent[Any, Any]) -> tuple[Trace, list[str]]:
        """The new trace, under the recorded spec, and the calls that had no recording."""
        before = self.record
        work: Any = {key: before.get(key) for key in ("id", "agent", "item_id", "partition_key")}
        work |= {**input_of(before), "mode": "verify", "answers": "recorded", "recorded": before["steps"][:-1]}
        with tempfile.TemporaryDirectory(prefix="papayya-pins-") as scratch:
            after: Any = within_time(agent, work | {"pins": self._lend_pins(Path(scratch))})
        problems = ['The "{label}" step has no recording: {reason}.'.format(**miss) for miss in after.get("misses", ())]
        stored = jsontext.loads(serialise(clean_record(after)))  # as a server would have kept it
        least = self._spec["constraints"]["min_supports_per_claim"]
        acts = self._aligned(acts_of(stored, least).acts)
        return items.trace_for(self._spec, items.plan_for(self._spec), acts), problems

    def _step(self, position: int) -> Json:
        act = self._acts[position]
        step = {key: restored(value) for key, value in act.detail.items() if key not in _OF_THE_SEAL}
        step |= {"label": act.label, "input": restored(act.arguments), "number": self._number(position)}
        if "no_output" not in act.detail:
            step["output"] = restored(act.result)
        if len(lineage := items.lineage(self._acts, position)) > 1:
            step["parent"] = self._number(lineage[1])
        entries = [evidence_entry(each["uri"], self._folder.read(each["content_path"])) for each in act.evidence]
        for claim in act.claims:
            supports = [{"evidence": support["ref_id"], "span": support["span"]} for support in claim["supports"]]
            entries.append({"kind": "claim", "text": claim["structured"]["text"], "supports": supports})
        entries += [{"kind": "pin", "name": name, "path": name, **pin} for name, pin in act.pins.items()]
        return step | ({"grounding": entries} if entries else {})

    def _number(self, position: int) -> int:
        """The SDK numbers a step before any that runs inside it."""
        return len(items.lineage(self._acts, position)) * len(self._acts) + position

    def _lend_pins(self, scratch: Path) -> dict[str, str]:
        """Copies, because code that opens an index may write to it."""
        for path in items.pinned_files(self._trace):
            self._folder.copy(path, scratch / path)
        return {
            name: str(scratch / "provenance" / name / ("" if pin["folder"] else next(iter(pin["files"]), "")))
            for name, pin in self._trace.metadata.get("pins", {}).items()
        }

    def _aligned(self, acts: list[Act]) -> list[Act]:
        """Steps that ran at once are put in the order in which they were recorded. No other is moved."""
        waiting = defaultdict(list)
        for position in reversed(range(len(self._acts) - 1)):
            waiting[_identity(self._acts, position)].append(position)
        groups = defaultdict(list)
        for position, act in enumerate(acts[:-1]):
            for key in _OF_THE_RECORDING:
                act.detail.pop(key, None)
            if same := waiting[_identity(acts, position)]:
                old = self._acts[was := same.pop()]
                if "objects" not in old.detail:  # it was recorded before steps had that digest
                    act.detail.pop("objects", None)
                paid = ("llm",) if "llm" in act.detail and act.result == old.result else ()
                act.detail.update({key: old.detail[key] for key in (*_OF_THE_RECORDING, *paid) if key in old.detail})
                groups[old.detail.get("concurrent")].append((was, position))
        order = list(range(len(acts)))
        for members in (members for group, members in groups.items() if group is not None):
            for (_, place), (_, position) in zip(members, sorted(members), strict=True):
                order[place] = position
        moved_to = {position: place for place, position in enumerate(order)}
        for act in acts:
            if "parent" in act.detail:
                act.detail["parent"] = moved_to[act.detail["parent"]]
        return [acts[position] for position in order]


def input_problem(recording: Recording) -> str:
    problem = rec.input_problem(recording.record)
    return problem and ("holds no input" if problem == "none" else f"holds an input that is {problem}")


def _identity(acts: list[Act], position: int) -> tuple[tuple[str, str], ...]:
    return tuple(call_key(acts[each]) for each in items.lineage(acts, position))
