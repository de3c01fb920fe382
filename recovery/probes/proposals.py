"""The conditions that are true of one step of an example, and those that cannot be asked of it yet."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from papayya.core.conditions import Condition, Example, FieldCondition, Threshold, kinds
from papayya.core.facts import Facts
from recovery.drift.detector.limits import NEEDED
from recovery.drift.thresholds import Thresholds
from recovery.probes.counts import ProposalCounts

MOST_FIELDS = 25  # for one step
_MOST_RARE_FIELDS = 5  # of those, when there are more, the keys that hardly any item has
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Refusal:
    label: str
    condition: str
    reason: str


def thresholds_of(steps: Sequence[Facts], baseline: Thresholds) -> tuple[list[Condition], list[Refusal]]:
    """The thresholds that the steps cross, or else why none can be asked about yet. `steps` share one label."""
    measured = [kind for kind in kinds(Threshold) if any(getattr(step, kind.measure) is not None for step in steps)]
    if baseline.armed:
        return [found for kind in measured for found in kind.propose(Example(steps, thresholds=baseline.by_kind))], []
    reason = "no baseline exists for this step yet, so there is nothing to compare with"
    if baseline.seen:
        reason = f"this step's baseline is still learning, {baseline.seen:,} of {NEEDED:,} items"
    return [], [Refusal(steps[0].label, kind.name, reason) for kind in measured]


def fields_of(steps: Sequence[Facts], known: Iterable[str], counts: ProposalCounts) -> tuple[list[Condition], int]:
    """The field conditions, and the number of paths that were left out. The paths that most items fill are kept."""
    every = {*known, *(path for step in steps for path in step.paths)}
    found = [condition for kind in kinds(FieldCondition) for condition in kind.propose(Example(steps, list(every)))]
    paths = {condition.key for condition in found}
    own = counts.in_scope
    kept = sorted(paths, key=lambda path: (-own.filled(path), len(path), path))[:MOST_FIELDS]
    if len(paths) > MOST_FIELDS:
        rare = (1 - NEARLY_ALL) * own.of()
        kept = kept[: sum(own.filled(path) > rare for path in kept) + _MOST_RARE_FIELDS]
    return [condition for path in kept for condition in found if condition.key == path], len(paths) - len(kept)
