"""The call of an agent's own function, whose end closes the item's record."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable
from typing import Any

from papayya.core.record import Record, Step
from papayya.core.values import class_name
from papayya.sdk.recording.calls import Call
from papayya.sdk.recording.recorded import NoRecording
from papayya.sdk.recording.trace import Trace, executing

# A task raises one of these to have its queue run it again.
_RETRIES = ("celery.exceptions:Retry", "dramatiq.errors:Retry", "arq.worker:Retry", "huey.exceptions:RetryTask")
_streaming: set[ItemCall] = set()


class ItemCall(Call):
    def __init__(
        self,
        trace: Trace,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        options: dict[str, Any],
        deliver: Callable[[Record], None],
        input_loss: str | None = None,
    ) -> None:
        super().__init__(trace, fn, args, kwargs, options)
        self.deliver, self.input_loss = deliver, input_loss
        self.retrying = False

    def failed(self, error: BaseException, *, retry: bool = True) -> float | None:
        kind: type = type(error)
        self.retrying = class_name(kind) in _RETRIES and self.trace not in executing
        return super().failed(error, retry=retry)

    def begin_stream(self) -> None:
        super().begin_stream()
        if self.trace.recording:
            _streaming.add(self)

    def keep(self, step: Step, value: Any) -> None:
        _streaming.discard(self)
        if self.trace.pid != os.getpid():
            return  # a forked child's copy of its parent's item
        error: Any = step.get("error", {})
        if error.get("type") == NoRecording.__name__ and not self.trace.stopped_at:
            reason = f"it ran in another process, where nothing is recorded ({error['message']})"
            self.trace.miss("unknown", reason, stopped=True)
        if self.retrying:  # the next attempt is the one to judge
            step = {key: part for key, part in step.items() if key != "error"} | {"retry": True}  # type: ignore[assignment]
        last: Any = self.trace.steps[-1] if self.trace.steps else {}
        if last.get("skipped") and "error" not in step and any(value is v for v in self.trace.stand_ins):
            step.pop("output", None)  # what the effect would have returned is not known, so it is not graded
            step["checks"] = self.marks
        self.deliver(self.trace.close(step, self.input_loss))


@atexit.register  # after the sender's handler, and so run before it
def _abandon_streams() -> None:
    for call in list(_streaming):
        call.abandon()
