"""All that differs between the two producers of sealed runs. The auditor asks here, and knows neither."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from papayya.evidence.format import schemas
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.reading import Json, Run, Trace
from papayya.evidence.producers import corpus, items, retrieval

FileFaults = Callable[[Folder, Trace], Iterator[tuple[str, str]]]


class Producer(NamedTuple):
    name: str
    constraints: Any  # the shape of the spec's
    plan_for: Callable[[Json, Json, Any], Json]  # from the spec, the stored plan and the preset
    steps_check: str  # the name of the eighth check
    step_faults: Callable[[Json | None, Trace], Iterator[str]]
    abstains: Callable[[Trace], bool]  # the run says that it has no claim
    result_hash: Callable[[Trace, Json], Any]  # the header's, for a claim
    pin_faults: FileFaults  # what stops a replay
    provenance_faults: FileFaults
    rebuild: Callable[[Json, Json, Trace], tuple[Trace, list[str]]]  # from the spec, its plan and the record
    rebuilds: str  # how far that goes, in a sentence


PAPAYYA = Producer(
    name=items.NAME,
    constraints=items.CONSTRAINTS,
    plan_for=lambda spec, stored, preset: items.plan_for(spec),
    steps_check="plan_agreement",
    step_faults=items.disagreements,
    abstains=lambda trace: bool(trace.final and trace.final.get("uncertainty") == items.NO_CLAIM),
    result_hash=lambda trace, claim: trace.metadata.get("reasoning_trace", {}).get("claims", {}).get(claim["id"]),
    pin_faults=items.pin_faults,
    provenance_faults=items.pin_faults,
    rebuild=lambda spec, plan, trace: (items.trace_for(spec, plan, items.acts_in(trace)), []),
    rebuilds="The trace was rebuilt from its recorded steps. The agent's code was not run: --agent-module runs it.",
)
BIJUX = Producer(
    name="bijux-canon-reason",
    constraints=dict,
    plan_for=retrieval.plan_for,
    steps_check="required_steps",
    step_faults=lambda plan, trace: retrieval.missing_steps(trace),
    abstains=lambda trace: any(output["type"] == retrieval.INSUFFICIENT for output in trace.outputs),
    result_hash=lambda trace, claim: trace.metadata.get("reasoning_trace", {}).get("reasoning_trace_sha256"),
    pin_faults=corpus.pin_faults,
    provenance_faults=corpus.faults,
    rebuild=retrieval.rebuild,
    rebuilds=(
        "The plan, calls, evidence and outputs were rebuilt from the recorded results. The reasoner was not run: "
        "any claim is taken from the record, and its id, hashes, citations and snippets are checked."
    ),
)


def producer_of(run: Run) -> Producer:
    """Three files say whose run it is, so that damage to one does not change the rules."""
    votes = [
        *([run.spec["expected_output_type"] == items.SPEC_TYPE] if run.spec else []),
        *(["producer" in run.trace.metadata] if run.trace else []),
        *([run.meta.get("producer") == items.NAME] if run.meta else []),
    ]
    return PAPAYYA if any(votes) and 2 * sum(votes) >= len(votes) else BIJUX


def spec_fault(run: Run, producer: Producer) -> str:
    return schemas.fault(run.spec["constraints"], producer.constraints, "constraints") if run.spec else ""
