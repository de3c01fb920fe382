"""The conditions that are true of one step of an example, and those that cannot be asked of it yet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from papayya.core.conditions import Condition
from papayya.core.facts import Facts
from papayya.core.paths import FILLED
from recovery.drift.thresholds import Borrowed
from recovery.probes.counts import ProposalCounts

MOST_FIELDS = 25  # for one step
_MOST_RARE_FIELDS = 5  # of those, when there are more, the keys that hardly any item has
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Refusal:
    label: str
    condition: str
    reason: str


def measures_of(steps: Sequence[Facts], baseline: Borrowed) -> Iterator[Condition | Refusal]:
    """The size and count conditions. `steps` share one label."""
    sized, counted = (any(getattr(step, name) is not None for step in steps) for name in ("size", "count"))
    for name, threshold, applies in (
        ("below_size_floor", baseline.size_floor, sized),
        ("above_size_ceiling", baseline.size_ceiling, sized),
        ("below_count_floor", baseline.count_floor, counted),
    ):
        if applies and not baseline.armed:
            yield Refusal(steps[0].label, name, _why_not(baseline))
        elif threshold is not None and any(map(Condition(name, threshold=threshold).holds, steps)):
            yield Condition(name, threshold=threshold)


def _why_not(baseline: Borrowed) -> str:
    if baseline.seen:
        return f"this step's baseline is still learning, {baseline.seen:,} of {baseline.needed:,} items"
    return "no baseline exists for this step yet, so there is nothing to compare with"


def fields_of(steps: Sequence[Facts], known: Iterable[str], tally: ProposalCounts) -> tuple[list[Condition], int]:
    """The field conditions, and the number of paths that were left out. The paths that most items fill are kept."""
    every = {*known, *(path for step in steps for path in step.paths)}
    paths = [path for path in every if any(map(Condition("field_blank", path).holds, steps))]
    filled = Counter[str]()
    for group in tally.groups:
        for path in {path for step in group.steps for path, state in step.paths.items() if state == FILLED}:
            filled[path] += group.items
    kept = sorted(paths, key=lambda path: (-filled[path], len(path), path))[:MOST_FIELDS]
    if len(paths) > MOST_FIELDS:
        rare = (1 - NEARLY_ALL) * sum(tally.count())
        kept = kept[: sum(filled[path] > rare for path in kept) + _MOST_RARE_FIELDS]
    conditions = [Condition(name, path) for path in kept for name in ("field_blank", "field_missing")]
    return [condition for condition in conditions if any(map(condition.holds, steps))], len(paths) - len(kept)
