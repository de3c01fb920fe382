"""One item to execute, as plain JSON, so that it can cross a pipe or a network."""

from __future__ import annotations

from typing import Any, Literal, Required, TypedDict

from papayya.core.record import Record, Step
from papayya.core.tags import read_tags

Mode = Literal["live", "verify", "redrive"]
SHORTEST_LEASE, LONGEST_LEASE = 2, 600  # the seconds that a worker may ask for


class Work(TypedDict, total=False):
    id: Required[str]
    agent: str
    agent_version: str | None
    item_id: str | None
    partition_key: str | None
    tags: dict[str, str]
    input: Any  # as recorded: tagged values are rebuilt before the agent sees them
    input_ref: Any  # in place of `input`, for the agent's `load_input`
    mode: Mode

    # Steps of an earlier record. Leave out any that must not be reused.
    recorded: list[Step]
    # Where LLM and external steps get their answers; "live" by default. A call that has no recording is listed under
    # the record's `misses`. With "recorded" it is not made, and the record is then no evidence of anything.
    answers: Literal["live", "recorded", "recorded_or_live"]
    # Whether `effect=True` steps run; by default they do, except in verify mode, where they never do.
    effects: Literal["run", "skip"]
    # The checks to run on the result. What they say is listed under the record's `findings`.
    checks: list[str]
    # By name, the paths that `run.pin` gives in place of its own: a sealed run's copies.
    pins: dict[str, str]


def input_of(record: Record) -> Work:
    """The keys of the work that runs `record` again on its input, with its tags."""
    keys: Any = {"input": record.get("input")}
    if record.get("input_ref") is not None:
        keys["input_ref"] = record["input_ref"]
    if tags := read_tags(record.get("tags"))[0]:
        keys["tags"] = tags
    return keys


def recorded_input(work: Work, *, private: bool = False) -> dict[str, Any]:
    """The keys of a record that say what `work` ran on."""
    if work.get("input_ref") is not None:
        return {"input_source": "none", "input_ref": work["input_ref"]}
    return {"input_source": "none"} if private else {"input": work.get("input"), "input_source": "submitted_input"}
