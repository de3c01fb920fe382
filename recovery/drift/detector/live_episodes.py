"""A live episode as the detector follows it: who is in it, with which conditions, and whether it is over."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from recovery.drift.detector import limits
from recovery.drift.detector.cusum import RESTLESS, THRESHOLD, Recovery, evidence
from recovery.drift.detector.keys import (
    MEASURES,
    PHRASE,
    TRAIT,
    VALUE,
    accounts_for,
    family_of,
    is_exact,
    kind_of,
    parse,
    term_of,
)
from recovery.drift.detector.pool import AGREEING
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
        part = cls(**saved)
        part.recoveries = {family: Recovery(**one) for family, one in saved["recoveries"].items()}
        return part

    def covers(self, scope: str, family: str) -> bool:
        return any(accounts_for(own, family) for own in self.scopes.get(scope, ()))

    def is_about(self, family: str, tick: int) -> bool:
        return family in self.recoveries and tick - self.last_hit <= PATIENCE

    def drop(self, conditions: Collection[str]) -> None:
        for frozen in self.scopes.values():
            for family in [family for family, (text, _, _) in frozen.items() if text in conditions]:
                del frozen[family]
        self.tidy()

    def tidy(self) -> None:
        """Let go of the scopes that have no condition left, and of the conditions that have no scope."""
        self.scopes = {scope: frozen for scope, frozen in self.scopes.items() if frozen}
        self.unsettled = {scope: calm for scope, calm in self.unsettled.items() if scope in self.scopes}
        kept = {family for frozen in self.scopes.values() for family in frozen}
        self.recoveries = {family: one for family, one in self.recoveries.items() if family in kept}
        self.over = self.over or not kept

    def take(self, scope: str, met: dict[str, bool], tick: int) -> None:
        if any(met.values()):
            self.last_hit, self.unsettled[scope] = tick, [0, tick]
        elif scope in self.unsettled:
            self.unsettled[scope] = [self.unsettled[scope][0] + 1, tick]
            if self.unsettled[scope][0] >= _CALM:
                del self.unsettled[scope]
        for family, crossed in met.items():
            by_topic = not is_exact(family) or kind_of(family) == TRAIT
            normal = self.scopes[scope][family][2]
            self.recoveries[family].add(crossed, normal, by_topic=by_topic, of_a_value=kind_of(family) == VALUE)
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
        episode = cls(**saved)
        episode.parts = {label: Part.load(part) for label, part in saved["parts"].items()}
        return episode

    @classmethod
    def of_one_step(cls, label: str, saved: dict[str, Any]) -> LiveEpisode:
        """From format 1, in which each step kept its own episodes."""
        part = {name: saved.pop(name) for name in ("last_hit", "scopes", "recoveries", "unsettled")} | {"over": False}
        return cls.load(saved | {"label": label, "moved_until": saved["detected"], "parts": {label: part}})

    @property
    def families(self) -> list[str]:
        """Those by which it selects."""
        return [family for part in self.parts.values() for family in part.recoveries]

    def select_by(self, visit: Visit, alarm: Alarm) -> None:
        """Take in the items that meet an alarm's condition, as it stands now for each of the alarm's scopes."""
        label, watcher, onset, family = visit.label, visit.watcher, alarm.onset, family_of(alarm.key)
        part, tick = self.parts.setdefault(label, Part()), watcher.shared.tick
        if family not in part.recoveries:
            if len(self.families) >= limits.CONDITIONS:
                return self.imply(visit, alarm)
            part.recoveries[family] = Recovery(onset.items, len(onset.hits), tick, len(onset.hits) / onset.items)
        if onset.sequence < self.first:
            self.first, self.changes = onset.sequence, onset.changes or self.changes
        part.recoveries[family].sum, part.last_hit, part.over = 0.0, tick, False
        for scope in alarm.scopes:
            baseline = watcher.baseline(scope)
            hits = [hit for hit in onset.hits if watcher.scope_of(hit.tenant) == scope]
            hits = list({h.sequence: h for h in (*hits, *baseline.track.since(alarm.key, onset.sequence))}.values())
            if (frozen := baseline.freeze(label, alarm.key, onset.sequence, alarm.quote)) is None:
                continue
            if kind_of(family) == PHRASE:
                frozen = (alarm.quote, onset.hits[0].rate, onset.hits[0].bound)
            if scope == POOLED and not any(POOLED in one.scopes for one in self.parts.values()):
                limits_ = baseline.rates.limits if baseline.rates else {}
                limit = parse(frozen[0]).threshold if family in MEASURES else limits_.get(family, 0)
                unlike = watcher.pool.unlike(family, limit, frozen[2], {hit.tenant for hit in hits})
                self.outside = [*watcher.own, *unlike]
            part.scopes.setdefault(scope, {})[family] = list(frozen)
            if len(hits) > 1:  # one item does not keep the episode waiting for its tenant
                part.unsettled[scope] = [0, tick]
            for hit in hits:
                if scope != POOLED or hit.tenant not in self.outside:
                    self._name(hit.tenant)
            self.recent = sorted({*self.recent, *(hit.sequence for hit in hits)})[-RECENT:]
        self.moved_until = max(self.moved_until, onset.hits[-1].sequence)
        watcher.shared.forget(family)
        part.tidy()
        return None

    @property
    def is_vague(self) -> bool:
        """Whether it selects only by sizes, and some normal items have them too."""
        frozen = [
            (family, rate)
            for p in self.parts.values()
            for one in p.scopes.values()
            for family, (_, rate, _) in one.items()
        ]
        return all(family in MEASURES for family, _ in frozen) and any(rate for _, rate in frozen)

    def is_explained_by(self, alarm: Alarm) -> bool:
        """Whether its items, without the alarm's, are about as many as normally meet its conditions."""
        rest = set(self.recent) - {hit.sequence for hit in alarm.onset.hits}
        items = max(one.items for part in self.parts.values() for one in part.recoveries.values())
        bound = max(bound for p in self.parts.values() for one in p.scopes.values() for _, _, bound in one.values())
        return len(self.recent) < RECENT and evidence(len(rest), items - len(alarm.onset.hits), bound) < RESTLESS / 2

    def sharpen(self, visit: Visit, alarm: Alarm) -> None:
        """Select by the alarm's condition in place of all the others."""
        parts, recent = self.parts, self.recent
        self.parts = {label: Part(implied=[*part.implied, *part.recoveries]) for label, part in parts.items()}
        self.recent = []
        self.select_by(visit, alarm)
        if not self.families:
            self.parts, self.recent = parts, recent

    def imply(self, visit: Visit, alarm: Alarm) -> None:
        """From now on, only the items that the episode does not select count towards this alarm."""
        part, family = self.parts.setdefault(visit.label, Part()), family_of(alarm.key)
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
            met = {family: sample.meets(term_of(label, text)) for family, (text, _, _) in part.scopes[scope].items()}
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
                part.tidy()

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
