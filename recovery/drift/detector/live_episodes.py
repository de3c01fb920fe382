"""A live episode as the detector follows it: who is in it, with which conditions, and whether it is over."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from recovery.drift.detector import limits
from recovery.drift.detector.cusum import THRESHOLD, Recovery
from recovery.drift.detector.pool import AGREEING
from recovery.drift.detector.rates import family_of
from recovery.drift.detector.samples import accounts_for, parse
from recovery.drift.detector.watchers import POOLED, Alarm, Visit

PATIENCE = 2_000  # items of the step; an episode waits no longer than this for a silent tenant
RECENT = 200
_CALM = 3


@dataclass
class Part:
    """What an episode shows at one step. Its ticks are that step's."""

    last_hit: int = 0
    scopes: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # scope: family: [condition, rate, bound]
    recoveries: dict[str, Recovery] = field(default_factory=dict)  # by family
    unsettled: dict[str, list[int]] = field(default_factory=dict)  # scope: [normal items since its hit, last tick]
    implied: list[str] = field(default_factory=list)  # families that moved on the same items, and select none
    over: bool = True

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Part:
        return cls(**saved | {"recoveries": {family: Recovery(**one) for family, one in saved["recoveries"].items()}})

    def covers(self, scope: str, family: str) -> bool:
        return any(accounts_for(own, family) for own in self.scopes.get(scope, ()))

    def is_about(self, family: str, tick: int) -> bool:
        return family in self.recoveries and tick - self.last_hit <= PATIENCE

    def take(self, scope: str, met: dict[str, bool], tick: int) -> None:
        if any(met.values()):
            self.last_hit, self.unsettled[scope] = tick, [0, tick]
        elif scope in self.unsettled:
            self.unsettled[scope] = [self.unsettled[scope][0] + 1, tick]
            if self.unsettled[scope][0] >= _CALM:
                del self.unsettled[scope]
        for family, crossed in met.items():
            self.recoveries[family].add(crossed, self.scopes[scope][family][2])
            self.recoveries[family].heard = tick
        self.over = (
            not any(met.values())
            and all(one.sum >= THRESHOLD or tick - one.heard > PATIENCE for one in self.recoveries.values())
            and all(tick - heard > PATIENCE for _, heard in self.unsettled.values())
        )


@dataclass
class LiveEpisode:
    label: str  # of the first step to show it
    number: int  # among that step's
    first: int  # sequence numbers
    detected: int
    changes: list[dict[str, Any]]
    last: int | None = None
    moved_until: int = 0  # its last item before any sign of recovery
    recent: list[int] = field(default_factory=list)  # its latest items
    parts: dict[str, Part] = field(default_factory=dict)  # by label
    outside: list[str] = field(default_factory=list)  # the tenants that POOLED does not stand for
    tenants: dict[str, None] = field(default_factory=dict)
    more_tenants: bool = False

    @classmethod
    def load(cls, saved: dict[str, Any]) -> LiveEpisode:
        return cls(**saved | {"parts": {label: Part.load(part) for label, part in saved["parts"].items()}})

    @classmethod
    def of_one_step(cls, label: str, saved: dict[str, Any]) -> LiveEpisode:
        """From format 1, in which each step kept its own episodes."""
        part = {name: saved.pop(name) for name in ("last_hit", "scopes", "recoveries", "unsettled")} | {"over": False}
        return cls.load(saved | {"label": label, "moved_until": saved["detected"], "parts": {label: part}})

    def select_by(self, label: str, visit: Visit, alarm: Alarm) -> None:
        """Take in the items that meet an alarm's condition, as it stands now for each of the alarm's scopes."""
        watcher, onset, family = visit.watcher, alarm.onset, family_of(alarm.key)
        part, tick = self.parts.setdefault(label, Part()), watcher.shared.tick
        if family not in part.recoveries:
            if sum(len(one.recoveries) for one in self.parts.values()) >= limits.CONDITIONS:
                return self.imply(label, visit, alarm)
            part.recoveries[family] = Recovery(onset.items, len(onset.hits), tick, len(onset.hits) / onset.items)
        if onset.sequence < self.first:
            self.first, self.changes = onset.sequence, onset.changes or self.changes
        part.recoveries[family].sum, part.last_hit, part.over = 0.0, tick, False
        for scope in alarm.scopes:
            baseline = watcher.baseline(scope)
            hits = [hit for hit in onset.hits if watcher.scope_of(hit.tenant) == scope]
            hits = list({h.sequence: h for h in (*hits, *baseline.track.since(alarm.key, onset.sequence))}.values())
            if (frozen := baseline.freeze(alarm.key, onset.sequence)) is None:
                continue
            if scope == POOLED and not any(POOLED in one.scopes for one in self.parts.values()):
                self.outside = [*watcher.own, *watcher.pool.unlike(frozen[0], {hit.tenant for hit in hits})]
            part.scopes.setdefault(scope, {})[family] = list(frozen)
            if len(hits) > 1:  # one item does not keep the episode waiting for its tenant
                part.unsettled[scope] = [0, tick]
            for hit in hits:
                if scope != POOLED or hit.tenant not in self.outside:
                    self._name(hit.tenant)
            self.recent = sorted({*self.recent, *(hit.sequence for hit in hits)})[-RECENT:]
        self.moved_until = max(self.moved_until, onset.hits[-1].sequence)
        watcher.shared.forget(family)
        return None

    def imply(self, label: str, visit: Visit, alarm: Alarm) -> None:
        """From now on, only the items that the episode does not select count towards this alarm."""
        part, family = self.parts.setdefault(label, Part()), family_of(alarm.key)
        if family not in part.implied:
            part.implied = [*part.implied[1 - limits.IMPLIED :], family]
        visit.watcher.sift(alarm, set(self.recent))

    def follow(self, visits: Mapping[str, Visit]) -> bool:
        """Take in an item, and close if that makes every step normal again. Returns whether it selects the item."""
        selected, last = False, None
        for label, part in self.parts.items():
            visit = visits.get(label)
            if visit is None or visit.scope not in part.scopes:
                continue
            sample, scope, tick = visit.sample, visit.scope, visit.watcher.shared.tick
            if scope == POOLED and sample.tenant in self.outside:
                continue
            met = {family: sample.meets(parse(text)) for family, (text, _, _) in part.scopes[scope].items()}
            if any(met.values()) or (not sample.profile.failed and self._speaks_for(part, scope, sample.tenant, tick)):
                part.take(scope, met, tick)
                selected, last = selected or any(met.values()), sample
                if any(crossed and not part.recoveries[family].sum for family, crossed in met.items()):
                    self.moved_until = sample.sequence
        if last and selected:
            self._name(last.tenant)
            self.recent = [*self.recent[1 - RECENT :], last.sequence]
        elif last and all(part.over for part in self.parts.values()):
            self.last = last.sequence
        return selected

    def excuse(self, tenants: Collection[str]) -> None:
        """Go on without these tenants."""
        self.outside = list(dict.fromkeys([*self.outside, *tenants]))
        for tenant in tenants:
            self.tenants.pop(tenant, None)
            for part in self.parts.values():
                part.scopes.pop(tenant, None)
                part.unsettled.pop(tenant, None)
        for part in self.parts.values():
            kept = {family for frozen in part.scopes.values() for family in frozen}
            part.recoveries = {family: one for family, one in part.recoveries.items() if family in kept}
            part.over = part.over or not kept

    def _name(self, tenant: str) -> None:
        if tenant in self.tenants or len(self.tenants) < limits.NAMED_TENANTS:
            self.tenants[tenant] = None
        else:
            self.more_tenants = True

    def _speaks_for(self, part: Part, scope: str, tenant: str, tick: int) -> bool:
        """When one or two small tenants broke, the rest of the pool being well says nothing about them."""
        if scope != POOLED or tenant in self.tenants or tick - part.last_hit > PATIENCE:
            return True
        return len(self.tenants) - (len(part.scopes) - 1) >= AGREEING
