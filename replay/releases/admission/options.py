from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    latest: bool = False
    all: bool = False  # allows a preview that no term bounds
    versions: dict[str, str] | None = None  # with `latest`: the version of each agent that the operator was shown
    include_superseded: bool = False
    reuse_recorded: bool = False
    effects: str = "run"  # or "defer"
    allow_answers: list[str] = field(default_factory=list)
    canary: int = 0
    min_recovered: float = 0.8
    hold: bool = False
    rate: float | None = None  # items a second
    max_cost: int | None = None  # picodollars
    max_failures: int = 20
