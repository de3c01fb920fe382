"""Bar charts as plain data. `admin/parts/chart.html` draws them in HTML, so every bar is a link and labels are text."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple


class Part(NamedTuple):
    tone: str  # ok, warn, bad or accent
    value: float
    title: str
    link: str = ""


class Mark(NamedTuple):
    at: float  # from 0 to 1, along the axis
    label: str
    title: str = ""
    kind: str = "deploy"


@dataclass
class Chart:
    bars: list[list[Part]]  # each from the bottom up
    ticks: list[tuple[float, str]]
    show: Callable[[float], str]
    marks: list[Mark] = field(default_factory=list)
    level: tuple[float, str] | None = None  # a horizontal line, and its label

    @property
    def top(self) -> float:
        """A round number, whose half is round too, that no bar passes."""
        highest = max([sum(part.value for part in bar) for bar in self.bars] + [self.level[0] if self.level else 0, 2])
        unit = 10 ** math.floor(math.log10(highest))
        return next(step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if step * unit >= highest)

    def drawn(self) -> dict[str, object]:
        top = self.top
        return {
            "bars": [[(part, _share(part.value / top)) for part in bar if part.value] for bar in self.bars],
            "scale": [self.show(top), self.show(top / 2) if top % 2 == 0 else "", self.show(0)],
            "ticks": [(_share(at), label) for at, label in self.ticks],
            "marks": [(mark, _share(mark.at)) for mark in self.marks],
            "level": self.level and (_share(self.level[0] / top), self.level[1]),
        }


def _share(fraction: float) -> str:
    return f"{fraction * 100:.2f}%"
