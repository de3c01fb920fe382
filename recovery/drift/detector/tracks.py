"""A stream of items with its gauges and its recent deploys, from which an onset is estimated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from papayya.core.conditions import KINDS
from recovery.drift.detector import limits
from recovery.drift.detector.cusum import Gauge, Hit, evidence
from recovery.drift.detector.keys import family_of, kind_of
from recovery.drift.detector.samples import Sample

_AWAY = 100  # items; a version or model that comes back sooner is taking turns, and has not changed
_NAMES = 40
_CHANGES = 10
_EARLIER_BY = 2.0  # an earlier onset wins if its evidence is within this of the best: better one item too many
_DEPLOY_BY = 4.5  # and so does a deploy, which is where changes usually come from


class Onset(NamedTuple):
    hits: list[Hit]  # from the onset on
    items: int
    changes: list[dict[str, Any]]

    @property
    def sequence(self) -> int:
        return self.hits[0].sequence

    def evidence_of(self, hits: list[Hit]) -> float:
        """What some of its hits would show, had the items of the others never come."""
        normal = sum(hit.bound for hit in self.hits) / len(self.hits)
        return evidence(len(hits), self.items - len(self.hits) + len(hits), normal)


@dataclass
class Track:
    tick: int = 0  # its items so far
    gauges: dict[str, Gauge] = field(default_factory=dict)
    served: dict[str, dict[str, int]] = field(default_factory=lambda: {"version": {}, "model": {}})  # name: last tick
    changes: list[list[Any]] = field(default_factory=list)  # [tick, what, before, after]

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Track:
        gauges = {key: Gauge(**g | {"hits": [Hit(*hit) for hit in g["hits"]]}) for key, g in saved["gauges"].items()}
        return cls(saved["tick"], gauges, saved["served"], saved["changes"])

    def advance(self, sample: Sample) -> None:
        self.tick += 1
        self._note("version", sample.version)
        if sample.model and not sample.profile.failed:  # a call that failed names the model it asked for
            self._note("model", sample.model)

    def add(self, key: str, hit: Hit) -> float:
        """Returns the key's highest sum."""
        if key not in self.gauges:
            self.gauges[key] = Gauge()
        return self.gauges[key].add(hit)

    def settle(self) -> float:
        """Drop the gauges that are at rest, and the weakest of too many reasons. Returns the highest sum."""
        sums = {key: top for key, gauge in self.gauges.items() if (top := gauge.at(self.tick)) > 0}
        reasons = [key for key in sums if kind_of(key) not in KINDS or KINDS[kind_of(key)].open_ended]
        for key in sorted(reasons, key=sums.__getitem__)[: -limits.REASONS]:
            del sums[key]
        self.gauges = {key: self.gauges[key] for key in sums}
        return max(sums.values(), default=0)

    def forget(self, family: str) -> None:
        self.gauges = {key: gauge for key, gauge in self.gauges.items() if family_of(key) != family}

    def sift(self, family: str, keep: Callable[[Hit], bool]) -> None:
        """Work a family's sums out again from some of their hits."""
        for key in [key for key in self.gauges if family_of(key) == family]:
            if kept := list(filter(keep, self.gauges.pop(key).hits)):
                self.gauges[key] = Gauge.of(kept)

    def since(self, key: str, sequence: int) -> list[Hit]:
        return [hit for hit in self.gauges[key].hits if hit.sequence >= sequence] if key in self.gauges else []

    def onset(self, key: str) -> Onset:
        """The start that explains the key's hits best."""
        return self.onset_of(self.gauges[key].hits)

    def onset_of(self, hits: list[Hit]) -> Onset:
        normal = min(0.999, sum(max(hit.rate, hit.bound / 30) for hit in hits) / len(hits))
        scores = [evidence(len(hits) - at, self.tick - hit.tick + 1, normal) for at, hit in enumerate(hits)]
        best = max(scores)
        start = next(hit.tick for hit, score in zip(hits, scores, strict=True) if score >= best - _EARLIER_BY)
        fitting: dict[str, tuple[float, int, dict[str, Any]]] = {}
        for tick, what, before, after in self.changes:
            score = evidence(sum(hit.tick >= tick for hit in hits), self.tick - tick + 1, normal)
            if score > 0 and score >= max(best - _DEPLOY_BY, fitting.get(what, (0,))[0]):
                fitting[what] = (score, tick, {"what": what, "before": before or None, "after": after or None})
        if fitting:
            start = max(fitting.values(), key=lambda found: found[0])[1]
        hits = [hit for hit in hits if hit.tick >= start]
        return Onset(hits, self.tick - hits[0].tick + 1, [change for _, _, change in fitting.values()])

    def _note(self, what: str, name: str) -> None:
        served = self.served[what]
        if served and self.tick - served.get(name, -_AWAY) > _AWAY:
            before = max(served, key=served.__getitem__)
            if before != name:
                self.changes = [*self.changes[1 - _CHANGES :], [self.tick, what, before, name]]
            if len(served) >= _NAMES:
                del served[min(served, key=served.__getitem__)]
        served[name] = self.tick
