"""One request to a model provider, as a step. Each HTTP library's module feeds it, and replays what it gives back."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from papayya.core import credentials, history, jsontext, limits, providers, values
from papayya.core.record import Llm, Step
from papayya.core.text import clip
from papayya.sdk.integrations import bodies, endpoints
from papayya.sdk.notices import say_once
from papayya.sdk.recording import failures, requests
from papayya.sdk.recording.calls import current
from papayya.sdk.recording.recorded import INPUT_CHANGED, Answer, input_digest
from papayya.sdk.recording.step_call import StepCall
from papayya.sdk.recording.trace import Trace
from papayya.sdk.steps import owner_of, unrecorded

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_NEVER_CUT = 100_000  # bytes; a record that is too large loses its largest values first
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    content: bytes
    at_end: Callable[[], object]  # stops the item, if the recording is of a stream that was not read to its end


@contextlib.contextmanager
def harmless() -> Iterator[None]:
    """A failure of ours never reaches the user's call."""
    try:
        yield
    except Exception as fault:
        say_once(f"A model call could not be recorded ({type(fault).__name__}). Your code was not affected.")


def begin(method: str, url: str, headers: Any, content: Callable[[], Any]) -> ModelCall | None:
    """The step for an HTTP request, or None if it is not a model call. One that may not be made stops the item."""
    if isinstance(current.get(), ModelCall):  # a transport underneath a client that has been seen already
        return None
    request = None
    with harmless():
        if request := endpoints.recognise(method, url, content):
            for name in _KEY_HEADERS:
                credentials.remember(headers.get(name, "").rpartition(" ")[2])
    if request:
        return start(lambda: request, is_retry=headers.get("x-stainless-retry-count") != "0")
    if url.endswith("/api/show") and headers.get("user-agent", "").startswith("litellm/"):
        # LiteLLM asks Ollama about a model, often from a thread of its own, and goes on if there is no answer.
        if unrecorded().answers == "recorded":
            raise ConnectionRefusedError("Under --recorded, Papayya lets no request reach a provider.")
    elif endpoints.is_to_a_provider(url, headers.get("user-agent")):
        unseen(f"{method} {clip(url.partition('?')[0].split('/', 3)[-1], 80)}", quietly=method == "GET")
    return None


def start(request: Callable[[], endpoints.Request], *, is_retry: bool = False) -> ModelCall | None:
    trace, parent = owner_of("A model call")
    if not trace.recording and trace.answers != "recorded":
        return None
    with harmless():
        call = ModelCall(trace, request(), parent)
        if is_retry and (
            earlier := trace.withdraw(lambda step: "error" in step and step.get("input_digest") == call.digest)
        ):
            call.wire["attempts"] = earlier["wire"].get("attempts", 1) + 1
        if call.request.body.keys() & {"continuationToken", "continuation_token"}:
            _continued(trace)
        if trace.answers != "live":
            call.recording(required=trace.answers == "recorded")
        return call
    unseen("a request that it cannot read", quietly=True)
    return None


def _continued(trace: Trace) -> None:
    """Gemini's client asks for the rest of a long answer by itself. The part before was then not cut off."""
    for step in reversed(trace.steps):
        if step.get("llm", {}).get("provider_stop_reason", "").lower().endswith("continuation"):
            step["llm"]["stop_reason"], step["contract"] = "other", {"allow_empty": True}
            return


def unseen(what: str, *, quietly: bool = False, is_a_tool: bool = False) -> None:
    """A request to a provider that cannot be recorded: named once, and stopped where no call may be made."""
    trace, parent = owner_of("A model call") if current.get() else (unrecorded(), None)
    if trace.answers == "recorded" or (is_a_tool and trace.mode == "verify"):
        StepCall(trace, unseen, (), {}, {}, endpoints.LLM, False, parent).stop(f"Papayya does not record {what}")
    if trace.recording and not quietly:
        say_once(f"Papayya does not record {what}. To record it, make the call inside a @papayya.llm function.")


class ModelCall(StepCall):
    def __init__(self, trace: Trace, request: endpoints.Request, parent: Any) -> None:
        self.request = request
        self.wire: dict[str, Any] = {"api": request.api}
        self.received: list[bytes] = []
        self.decode: Callable[[bytes], bytes] = bytes  # undoes the reply's compression
        super().__init__(trace, start, (), {}, {}, request.label, True, parent)
        if any(outer.llm and outer.options.get("allow_empty") for outer in self._outer()):
            self.contract = {"allow_empty": True}
        if self.private and (earlier := history.earlier_turns(request.body)):
            self.wire["earlier_turns"] = len(earlier)

    @functools.cached_property
    def compared(self) -> dict[str, Any]:
        return requests.comparable(self.request.api, self.request.body)

    @functools.cached_property
    def digest(self) -> str:
        return input_digest(self.compared)

    def identify(self, trace: Trace, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.inputs, self.input_loss = values.encode(self.request.body)

    def look_up(self, or_raised: bool) -> Answer | str:
        found = self.trace.recordings.take(self.label, self.compared, None, or_raised=or_raised)
        if isinstance(found, Answer) and found.step.get("stream") == "abandoned" and not or_raised:
            return "the recorded stream was not read to its end"
        return self._difference() if found == INPUT_CHANGED else found

    def _difference(self) -> str:
        """Against the next recorded request. Texts are quoted only under `verify`, where nothing leaves the process."""
        step = next(iter(self.trace.recordings.unused(self.label)), None)
        if step is None:
            return "it is now called more times than were recorded"
        if "input_loss" in step or type(step.get("input")) is not dict:
            return "its request changed"
        before = requests.comparable(step.get("wire", {}).get("api"), values.plain(step["input"]))
        path, was, now = next(_differences(before, self.compared, ""), ("", None, None))
        said = f"its request changed at {path}"
        return f"{said}: {_excerpt(was, now)} is now {_excerpt(now, was)}" if self.trace.mode == "verify" else said

    def replay(self) -> Reply | None:
        """The recorded reply, which also ends the step; None if the request is to be sent."""
        if self.answer is None:
            return None
        if self.answer.error is not None:
            error = self.answer.error
            self.failed(error)
            raise error
        step = self.answer.step
        wire = step["wire"]
        failed, whole = "error" in step, step.get("stream") != "abandoned"
        content = step["error"].get("message", "").encode() if failed else bodies.write(self.answer.value, wire)
        status = wire.get("status", 200)
        self.respond(status, wire["type"])
        self.finish(content, whole=whole)
        return Reply(status, {"content-type": wire["type"], "x-should-retry": "false"}, content, self.played_out)

    def played_out(self) -> None:
        if self.answer and self.answer.step.get("stream") == "abandoned":
            self.stop("the code now reads more of the stream than was recorded")

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Around whatever talks to the provider, so that a lost connection fails the step."""
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as error:
            if self.received:
                with harmless():
                    value, form = bodies.read(self.decode(b"".join(self.received)), self.wire["type"])
                    self.chunks = value if form else None
            self.failed(error)
            raise

    def respond(self, status: int, content_type: str) -> None:
        """The reply's headers have arrived. Its body follows, through `take` or whole."""
        self.wire |= {"type": content_type} | ({"status": status} if status >= 400 else {})
        self.trace.streaming[self.abandon] = None

    def take(self, data: bytes) -> None:
        self.size += len(data)
        if self.size <= limits.VALUE_BYTES * 4:
            self.received.append(data)
        else:
            self.loss = "cut"

    def abandon(self) -> None:
        self.finish(whole=False)

    def finish(self, content: bytes | None = None, *, whole: bool = True) -> None:
        if self.ended:
            return
        with harmless():
            content = self.decode(b"".join(self.received)) if content is None else content
            value, form = bodies.read(content, self.wire["type"])
            if status := self.wire.get("status"):
                error = failures.describe_error(
                    f"HTTP{status}{failures.codes_in(value)}", content.decode(errors="replace")[:4_000], status
                )
                self.notes["error"] = error | {"type": f"HTTP{status}"}
                self.end("failed")
            else:
                self.wire |= form
                self.deliver(value, streamed=bool(form), whole=whole or bool(form.get("done")))

    def deliver(self, value: Any, *, streamed: bool, whole: bool) -> None:
        if streamed:
            if not whole and value and type(value[-1]) is str:
                value.pop()  # the start of an event
            self.chunks = value
            # A client closes a stream at its last event, before the connection has said that it is over.
            whole = whole or "provider_stop_reason" in (providers.read_stream(_events(value)) or {})
        self.end("complete" if whole else "abandoned", value)

    def keep(self, step: Any, value: Any) -> None:
        if "status" in self.wire:
            step.pop("output", None)
        # The digest finds a request that the record may not hold whole, and one that the client may try again.
        if self.private or self.trace.redact or self.request.size > _NEVER_CUT or "error" in step:
            step["input_digest"] = self.digest
        super().keep(step | {"wire": self.wire}, value)

    def readable(self, output: Any) -> Any:
        return output if self.chunks is None else _events(output)  # it is plain JSON already

    def _reply(self, step: Step) -> Llm:
        found = super()._reply(step)
        if type(step["output"]) is str or _calls_an_unknown_tool(self.request, found):  # such as a proxy's page
            found["stop_reason"] = "error"
        elif "answer" not in found and step["output"]:
            found["unread"] = True
        return found | {"host": self.request.host} if self.request.host else found

    def _warn_if_unread(self, step: Step, value: Any) -> None:
        if step["llm"].get("unread"):
            name = step["llm"].get("model") or self.request.api
            say_once(f"Papayya cannot read the replies of {name}, so an empty or cut-off answer may pass as ok.")


def _calls_an_unknown_tool(request: endpoints.Request, reply: Llm) -> bool:
    calls = reply.get("answer") if reply.get("stop_reason") == "tool_call" else None
    if type(calls) is not list or not (offered := endpoints.tools_offered(request.body)):
        return False
    return not all(any(name in call["name"] for name in offered) for call in calls)


def _events(events: list[Any]) -> list[Any]:
    return [event.get("chunk", event) if type(event) is dict and len(event) == 1 else event for event in events]


def _differences(was: Any, now: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if type(was) is type(now) is dict:
        if was.get("role") == now.get("role") and was.get("role") in ("system", "developer"):
            path = "the system prompt, " + path
        for key in dict.fromkeys([*was, *now]):
            name = f"{path}.{key}" if path else "the system prompt, " * (key in _SYSTEM_KEYS) + key
            yield from _differences(was.get(key), now.get(key), name)
    elif type(was) is type(now) is list:
        for at in range(max(len(was), len(now))):
            old, new = (side[at] if at < len(side) else None for side in (was, now))
            yield from _differences(old, new, f"{path}[{at}]")
    elif not jsontext.same(was, now):
        yield path, was, now


def _excerpt(value: Any, other: Any) -> str:
    """From shortly before the place where it differs from `other`."""
    if type(value) is not str:
        return "absent" if value is None else clip(jsontext.dumps(value), 80)
    begin = max(len(os.path.commonprefix([value, str(other)])) - 30, 0)  # noqa: RUF071 (these are texts)
    return f'"{"…" * bool(begin)}{clip(value[begin:], 80)}"'
