"""The steps of one item while it runs, and the record that they become."""

from __future__ import annotations

import itertools
import os
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from papayya.core import credentials, jsontext, limits
from papayya.core.grading import grade
from papayya.core.record import OUTPUT, Check, Record, Step
from papayya.core.traits.inputs import Input
from papayya.sdk.notices import say_once
from papayya.sdk.recording import redaction, tagging
from papayya.sdk.recording.recorded import Recordings
from papayya.sdk.work import Work, recorded_input

_RESERVED = 100  # the last places are kept for steps that went wrong, and for the output
executing: set[Trace] = set()  # the items inside `Agent.execute`


class Trace:
    def __init__(
        self,
        work: Work,
        *,
        recording: bool = True,
        steps: list[Step] | None = None,
        redact: Callable[[Any], Any] | None = None,
        private: bool = False,
        namespace: dict[str, Any] | None = None,
        plan: dict[str, Any] | None = None,
    ) -> None:
        self.work, self.recording, self.redact = work, recording, redact
        self.private = private  # neither the item's input nor any step's is recorded
        self.namespace = namespace or {}  # the globals of the agent's module
        self.steps = [] if steps is None else steps
        self._watched = steps is not None  # so a step may be sent before `close` has taken the keys out
        self.mode = work.get("mode") or "live"
        self.answers = work.get("answers") or "live"
        self.skips_effects = self.mode == "verify" or work.get("effects") == "skip"
        self.recordings = Recordings(work.get("recorded") or [], self.namespace)
        self.misses: list[dict[str, Any]] = []
        self.stopped_at: dict[str, str] | None = None
        self.marks: list[Check] = []
        self.plan = plan or {}
        self.grounding: list[dict[str, Any]] = []  # the evidence, claims and pins made outside any step
        self.grounding_bytes = 0  # of those and of the steps' own
        self.evidence: dict[str, bytes] = {}  # contents, by id
        self.streaming: dict[Callable[[], None], None] = {}  # what abandons each stream that is still open
        self.stand_ins: list[Any] = []  # what skipped effects returned in place of a real answer
        self.numbers = itertools.count(1)
        self.closed = False
        self.pid = os.getpid()
        self._started = time.time()
        self._last: Step | None = None  # as it was before redaction
        self._dropped = 0
        self._lock = threading.RLock()  # the collector can end an abandoned stream at any point
        # The tags of an item that is run again come from its record, so the hook has seen them already.
        self.tags: dict[str, str] = {} if self.mode == "live" else work.get("tags", {})
        if self.mode == "live" and "tags" in work:
            self.tag(work["tags"])

    @cached_property
    def _given(self) -> Input:
        return Input(self.work.get("input"))

    def tag(self, given: Any) -> None:
        if not self.recording:
            return
        if self.closed:
            say_once("A tag was not recorded, as the agent had already returned.")
        with self._lock:
            self.tags = tagging.added(self.tags, given, self.redact)

    def add(self, step: Step) -> None:
        if self.closed:
            say_once(f'The step "{step["label"]}" was not recorded, as the agent returned without waiting for it.')
            return
        if self.pid != os.getpid():
            say_once(f'The step "{step["label"]}" was not recorded, as it ran outside the process of its agent.')
            return
        room = limits.STEPS_PER_ITEM - len(self.steps)
        if room <= _RESERVED and (room <= _RESERVED // 2 or grade({"id": "", "agent": "", "steps": [step]}).ok):
            self._dropped += 1
            say_once(f"An item holds at most {limits.STEPS_PER_ITEM:,} steps, so some later steps were not recorded.")
            return
        kept = redaction.of_step([step], self.redact, self._given) if self.redact else step
        kept = credentials.out_of(kept) if self._watched else kept
        with self._lock:
            if not self.closed:
                self.steps.append(kept)
                self._last = step

    def withdraw(self, unwanted: Callable[[Any], bool]) -> Any:
        """Take back the latest step that is `unwanted`, if there is one."""
        with self._lock:
            at = next((at for at in reversed(range(len(self.steps))) if unwanted(self.steps[at])), None)
            if at is None or self.closed:
                return None
            self._last = self._last if at < len(self.steps) - 1 else None
            return self.steps.pop(at)

    def miss(self, label: str, reason: str, *, stopped: bool = False) -> None:
        """A call had no recording. If it was `stopped` for that, the record is no evidence of anything."""
        if len(self.misses) < _RESERVED:
            self.misses.append({"label": label, "reason": reason})
        if stopped and self.stopped_at is None:
            self.stopped_at = {"label": label, "reason": reason}

    def close(self, last: Step, input_loss: str | None) -> Record:
        """The record of an item that ended with `last`."""
        for abandon in reversed(list(self.streaming)):
            abandon()
        with self._lock:
            self.closed = True
        ending: Any = last
        duration = ending.pop("duration_ms")
        ending.pop("awaited", None)
        last["label"] = OUTPUT
        if self.marks:
            last["checks"] = last.get("checks", []) + self.marks
        if self.grounding:
            ending["grounding"] = self.grounding
        steps = [last]
        before = self._last
        if before and "output" in last and "output" in before and jsontext.same(before["output"], last["output"]):
            del last["output"]
            last.pop("output_loss", None)
            last["echo"] = True
            steps = [before, last]
        work = self.work
        record: Any = {
            "id": work["id"],
            "agent": work.get("agent"),
            "agent_version": work.get("agent_version"),
            "item_id": work.get("item_id"),
            "partition_key": work.get("partition_key"),
            "created_at": moment(self._started),
            "duration_ms": duration,
            **recorded_input(work, private=self.private),
            "steps": [*self.steps, redaction.of_step(steps, self.redact, self._given) if self.redact else last],
        }
        if input_loss:
            record["input_loss"] = input_loss
        if self.redact:
            redaction.apply(record, "input", self.redact)
        if self.tags:
            record["tags"] = self.tags
        if self.plan:
            record["plan"] = self.plan
        if self.misses:
            record["misses"] = self.misses
        if self.stopped_at:
            record["stopped_at"] = self.stopped_at
        if self._dropped:
            record["steps_dropped"] = self._dropped
        return credentials.out_of(record)


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()[:-6] + "Z"
