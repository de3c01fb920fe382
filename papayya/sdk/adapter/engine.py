"""QuickJS, set up to run an adapter. Agents call it in their own process; a replay runs this file as its child.

It imports nothing of Papayya, so that the child starts quickly and needs none of the server's settings.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from typing import Any

# The interpreter has no files, network, process or modules to begin with. These are its clocks and its chance.
_FORGET = "for (const name of ['Date', 'performance', 'WeakRef', 'FinalizationRegistry']) delete globalThis[name];"
_FORGET += "delete Math.random;"
_STACK_BYTES = 512 * 1024


def runtime() -> str:
    with open(os.path.join(os.path.dirname(__file__), "../../core/repair/runtime.js"), encoding="ascii") as file:
        return file.read()


def interpreter(program: str) -> Any:
    """A fresh one. It belongs to the thread that made it."""
    import quickjs

    context = quickjs.Context()
    context.set_max_stack_size(_STACK_BYTES)
    context.eval(_FORGET)
    context.eval(program)
    return context


def adapt(context: Any, operations: str, payload: str) -> str:
    """Only ASCII JSON text goes in: the binding would cut an integer to 32 bits, and a string at its first NUL."""
    context.set("operationsText", operations)
    context.set("payloadText", payload)
    return context.eval("adapt(operationsText, payloadText)")


def _serve() -> None:
    """The first line of input is the job, and each further one a payload. Each payload gets one line of output."""
    job = json.loads(sys.stdin.readline())
    sys.path += job["import_path"]
    for payload in sys.stdin:
        # QuickJS does not look at its time limit inside a built-in. The alarm ends this process, even as an orphan.
        signal.alarm(job["kill_seconds"])
        answer = _answer(job, payload.rstrip())
        signal.alarm(0)
        sys.stdout.buffer.write(answer + b"\n")
        sys.stdout.buffer.flush()


def _answer(job: dict[str, Any], payload: str) -> bytes:
    import quickjs

    context = interpreter(job["program"])
    context.set_memory_limit(job["memory_bytes"])
    context.set_time_limit(job["seconds"])
    try:
        output = adapt(context, job["operations"], payload).encode()
    except (quickjs.JSException, MemoryError) as error:
        reason = str(error).partition("\n")[0]
        if "interrupted" in reason:
            return b"time_limit"
        # With no memory left for an error object, QuickJS throws null.
        exhausted = "out of memory" in reason or "stack" in reason or reason in ("null", "")
        return b"memory_limit" if exhausted else b"adapter_error"
    return output if len(output) <= job["output_bytes"] else b"output_limit"


if __name__ == "__main__":
    _serve()
