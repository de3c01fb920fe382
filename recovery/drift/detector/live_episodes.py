"""A live episode as the detector follows it: who is in it, with which thresholds, and whether it is over."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from papayya.core.conditions import Condition
from recovery.drift.detector import limits
from recovery.drift.detector.cusum import THRESHOLD, Recovery
from recovery.drift.detector.pool import AGREEING
from recovery.drift.detector.samples import MEASURES, Sample
from recovery.drift.detector.tracks import Onset

POOLED = "\0"  # as a scope, which is otherwise a tenant; no tenant's name can hold it
PATIENCE = 2_000  # items of the step; an episode waits no longer than this for a silent tenant
_CALM = 3
_parse = lru_cache(maxsize=4_096)(Condition.parse)


@dataclass
class LiveEpisode:
    number: int
    first: int  # sequence numbers
    detected: int
    changes: list[dict[str, Any]]
    last: int | None = None
    last_hit: int = 0  # a tick of the step
    scopes: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # scope: family: [condition, rate, bound]
    outside: list[str] = field(default_factory=list)  # the tenants that POOLED does not stand for
    tenants: dict[str, None] = field(default_factory=dict)
    more_tenants: bool = False
    recoveries: dict[str, Recovery] = field(default_factory=dict)  # by family
    unsettled: dict[str, list[int]] = field(default_factory=dict)  # scope: [normal items since its hit, last tick]

    @classmethod
    def load(cls, saved: dict[str, Any]) -> LiveEpisode:
        episode = cls(**saved)
        episode.recoveries = {family: Recovery(**one) for family, one in saved["recoveries"].items()}
        return episode

    def selects(self, scope: str, sample: Sample) -> bool:
        return any(self._met(scope, sample).values())

    def covers(self, scope: str, family: str) -> bool:
        """Whether it has this condition for the scope, or one that accounts for it, such as the enclosing field."""
        frozen = self.scopes.get(scope, {})
        if family in frozen or family in MEASURES:
            return family in frozen
        return any(_parse(text).covers(_parse(family)) for text, _, _ in frozen.values())

    def join(self, scope: str, family: str, frozen: tuple[str, float, float], onset: Onset, tick: int) -> None:
        if onset.sequence < self.first:
            self.first, self.changes = onset.sequence, onset.changes or self.changes
        if family not in self.recoveries:
            if len(self.recoveries) >= limits.CONDITIONS:
                return
            self.recoveries[family] = Recovery(onset.items, len(onset.hits), tick, len(onset.hits) / onset.items)
        self.recoveries[family].sum = 0.0
        self.scopes.setdefault(scope, {})[family] = list(frozen)
        self.last_hit, self.unsettled[scope] = tick, [0, tick]

    def name(self, tenant: str) -> None:
        if tenant in self.tenants or len(self.tenants) < limits.NAMED_TENANTS:
            self.tenants[tenant] = None
        else:
            self.more_tenants = True

    def follow(self, scope: str, sample: Sample, tick: int) -> None:
        """Take in an item of one of its scopes, and close if that makes the step normal again."""
        met = self._met(scope, sample)
        hit = any(met.values())
        if hit:
            self.name(sample.tenant)
            self.last_hit, self.unsettled[scope] = tick, [0, tick]
        elif not met or sample.profile.failed or not self._speaks_for(scope, sample.tenant, tick):
            return
        elif scope in self.unsettled:
            self.unsettled[scope] = [self.unsettled[scope][0] + 1, tick]
            if self.unsettled[scope][0] >= _CALM:
                del self.unsettled[scope]
        for family, crossed in met.items():
            self.recoveries[family].add(crossed, self.scopes[scope][family][2])
            self.recoveries[family].heard = tick
        if not hit and self._is_over(tick):
            self.last = sample.sequence

    def _met(self, scope: str, sample: Sample) -> dict[str, bool]:
        if scope == POOLED and sample.tenant in self.outside:
            return {}
        frozen = self.scopes.get(scope, {})
        return {family: any(map(_parse(text).holds, sample.steps)) for family, (text, _, _) in frozen.items()}

    def _speaks_for(self, scope: str, tenant: str, tick: int) -> bool:
        """When one or two small tenants broke, the rest of the pool being well says nothing about them."""
        if scope != POOLED or tenant in self.tenants or tick - self.last_hit > PATIENCE:
            return True
        return len(self.tenants) - (len(self.scopes) - 1) >= AGREEING

    def _is_over(self, tick: int) -> bool:
        return all(one.sum >= THRESHOLD or tick - one.heard > PATIENCE for one in self.recoveries.values()) and all(
            tick - heard > PATIENCE for _, heard in self.unsettled.values()
        )
