"""The record: everything that is known of one item, as plain JSON.

Every way in produces this form, the server stores it whole, and outcomes, facts and costs are derived from it. Keys
that are not listed here are stored and returned untouched.
"""

from __future__ import annotations

from typing import Any, Required, TypedDict

from papayya.core import jsontext

RECORD_VERSION = 1
OUTPUT = "output"  # the label of the last step: the agent's return value, or the exception that it raised

INPUT_SOURCES = ("submitted_input", "item_snapshot", "first_checkpoint_snapshot", "none")
LOSSES = ("lossy", "cut", "redacted")  # why a recorded value is not the original
STOP_REASONS = ("stop", "tool_call", "length", "content_filter", "refusal", "error", "other")
ERROR_CATEGORIES = ("rate_limit", "timeout", "auth", "credit", "provider", "code")
TOKEN_KINDS = (
    "input_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "output_tokens",
    "reasoning_tokens",
)
# Of a record that cannot be stored: what its failure keeps, so that the item can still be run again.
KEPT_ON_FAILURE = ("id", "agent", "input", "input_source", "input_loss", "input_ref", "tags")


class Error(TypedDict, total=False):
    type: Required[str]
    message: str
    category: str  # one of ERROR_CATEGORIES
    traceback: str


class Contract(TypedDict, total=False):
    expect_fields: list[str]  # paths that must hold a value, in the output or in each element of it
    expect_count: int
    expect_coverage: list[Any]  # ids that the output must account for
    allow_empty: bool


class Check(TypedDict, total=False):
    """The result of one of the user's checks, or of `mark_degraded`. With neither `reason` nor `error`, it passed."""

    name: str
    reason: str
    error: str  # the check itself raised, which never affects the outcome


class Llm(TypedDict, total=False):
    """One model call, in the same terms for every provider. A count that was not reported is left out."""

    provider: str
    host: str  # that the request went to, where it is known; it decides the list price
    model: str
    input_tokens: int  # includes cached_tokens and cache_write_tokens
    cached_tokens: int
    cache_write_tokens: int  # includes cache_write_1h_tokens
    cache_write_1h_tokens: int
    output_tokens: int  # includes reasoning_tokens
    reasoning_tokens: int
    stop_reason: str  # one of STOP_REASONS
    provider_stop_reason: str
    answer: Any  # the text, or the tool calls, when the step's output is the provider's envelope
    unread: bool  # the output is a reply of a form that Papayya does not know; see `providers.is_unread`
    wrapper: bool  # the step made no call itself, and passes on that of an LLM step inside it


class Observed(TypedDict, total=False):
    """Facts and reason taken from an output before it was cut or redacted."""

    reason: str
    paths: dict[str, str]
    partial: bool
    size: int | None
    count: int | None
    marks: list[str]  # the answer's traits and types


class Step(TypedDict, total=False):
    label: Required[str]
    key: str  # names a step that may be sent again, apart from its item
    input: Any
    input_loss: str
    input_digest: str  # of an input that was redacted or is private, so that the call can still be matched
    output: Any  # left out when the step raised, or when its content was not captured
    output_loss: str
    echo: bool  # the output is that of the step before, and is stored there
    observed: Observed
    error: Error
    contract: Contract
    checks: list[Check]
    llm: Llm
    retry: bool  # on the last step: the agent asked its task queue for another attempt, which is an item of its own
    reused: bool  # answered from an earlier record, so it cost nothing
    started_at: str
    duration_ms: float


class Record(TypedDict, total=False):
    id: Required[str]
    agent: Required[str]
    agent_version: str | None
    item_id: str | None
    partition_key: str | None
    tags: dict[str, str]  # read them with `core.tags.tags_of`, as a sender may have put anything here
    run: str | None
    running: bool  # more steps will follow; until then there is no `output` step
    created_at: str
    duration_ms: float
    input: Any
    input_source: str  # one of INPUT_SOURCES
    input_loss: str
    input_ref: Any  # in place of a private input: what the agent's `load_input` turns back into it
    findings: Any  # of the checks that were run on it when it was executed again; read with `core.findings`
    purged: bool  # its values were erased, and sending it again does not bring them back
    steps: Required[list[Step]]


def output_step(steps: list[Step], value: Any) -> Step:
    """The last step of an item that returned `value` after `steps`."""
    if steps and "output" in steps[-1] and jsontext.same(steps[-1]["output"], value):
        return {"label": OUTPUT, "echo": True}
    return {"label": OUTPUT, "output": value}


def holder(steps: list[Step], position: int) -> Step:
    """The step that stores the output of the step at `position`."""
    return steps[position - 1] if steps[position].get("echo") else steps[position]


def is_model_call(step: Step) -> bool:
    return "llm" in step and not step["llm"].get("wrapper")


def last_step(record: Record) -> Step | None:
    """The `output` step, which an unfinished item lacks."""
    return record["steps"][-1] if record["steps"] and not record.get("running") else None


def output_of(record: Record) -> Any:
    return holder(record["steps"], -1).get("output") if last_step(record) else None


def error_of(record: Record) -> Error | None:
    return step.get("error") if (step := last_step(record)) else None


def input_problem(record: Record) -> str:
    """Why the input cannot be run again as the original (`none`, or one of LOSSES); empty when it can."""
    if record.get("input_ref") is not None:
        return ""
    return "none" if record.get("input_source") == "none" else record.get("input_loss", "")
