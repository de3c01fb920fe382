"""How much of an agent's recent work could be re-driven, so that nobody learns it during an incident."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from papayya.ledger.models import Agent, Item
from papayya.runner import workers

RECENT = 1_000
_FEW = 10_000
PROBLEMS = {
    "none": "no input was recorded",
    "cut": "the input was over the size limit",
    "lossy": "the input could not be recorded exactly",
    "redacted": "the input was redacted; record a reference with input_ref= instead",
}


class Readiness(NamedTuple):
    items: int  # the latest finished ones, up to RECENT, without re-drives
    redrivable: int  # those with an exact input, or a reference to it
    problems: dict[str, int]
    warning: str  # why a release would not run now, whatever the inputs

    @property
    def share(self) -> float | None:
        return self.redrivable / self.items if self.items else None


def of(agent: Agent) -> Readiness:
    found = Counter(problem for _, problem in recent_items(agent))
    problems = {cause: found[cause] for cause in PROBLEMS if found[cause]}
    return Readiness(found.total(), found[""], problems, warning_of(agent))


def recent_items(agent: Agent) -> list[tuple[int, str]]:
    """The key and `input_problem` of each. A small agent is read whole, by its own index; a large one from the newest
    of the project's sequence."""
    own = Item.objects.filter(agent=agent)
    if own[: _FEW + 1].count() <= _FEW:
        rows = own.values_list("sequence", "origin", "pk", "input_problem")
        finished = sorted(row for row in rows if row[0] is not None and row[1] != Item.Origin.RELEASE)
        return [row[2:] for row in finished[-RECENT:]]
    newest = own.filter(project=agent.project_id, sequence__gt=0).exclude(origin=Item.Origin.RELEASE)
    return list(newest.order_by("-sequence").values_list("pk", "input_problem")[:RECENT])


def warning_of(agent: Agent) -> str:
    if agent.archived_at:
        return "The agent is archived, and takes no release."
    if agent.current_version is None:
        return "No version can run yet. Use `papayya deploy`, or start `papayya worker` in your application."
    return " ".join(workers.unattended(agent.project, [(agent.name, agent.current_version.name)]))
