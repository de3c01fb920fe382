"""Watching one step: each item is judged against its tenant's baseline, which may then learn from it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recovery.drift.detector import bursts, limits
from recovery.drift.detector.baselines import BLOCK, BaselineState
from recovery.drift.detector.cusum import RESTLESS, STARK, Hit, is_alarming
from recovery.drift.detector.keys import (
    ABSENT_STEP,
    MEASURES,
    TIGHT,
    TRAIT,
    VALUE,
    family_of,
    is_exact,
    is_fault,
    is_never_right,
    kind_of,
    path_of,
)
from recovery.drift.detector.ledger import Ledger
from recovery.drift.detector.model_changes import ModelHistory
from recovery.drift.detector.pool import Pool
from recovery.drift.detector.samples import Sample
from recovery.drift.detector.tracks import Onset, Track

POOLED = "\0"  # as a scope, which is otherwise a tenant; no tenant's name can hold it
_LATELY = 64
_OWN_PART = 3.0  # the sum that makes a tenant part of a change that several showed together


class Alarm(NamedTuple):
    key: str
    onset: Onset
    scopes: list[str]
    quote: str = ""  # the condition of a value or a phrase


@dataclass(slots=True)
class Visit:
    """One item at one step, while it is being judged."""

    watcher: Watcher
    label: str
    sample: Sample
    scope: str
    baseline: BaselineState
    unusual: bool = False  # it met a rare condition
    restless: bool = False  # evidence is building up for a condition that it met
    personal: bool = False  # it met a condition that is usual for its small tenant


@dataclass
class Watcher:
    """A scope is a tenant that has its own baseline, or POOLED."""

    STORED_AS = {"model_history": "serving"}

    own: dict[str, None] = field(default_factory=dict)
    pool: Pool = field(default_factory=Pool)
    # Over all scopes, each item against its own: a deploy that breaks twenty tenants shows as soon as it would in one.
    shared: Track = field(default_factory=Track)
    model_history: ModelHistory = field(default_factory=ModelHistory)
    opened: int = 0  # the episodes that were named after this step
    # For fields with many values: path: {bucket: [shared tick, its scope's tick, sequence, tenant]}, the latest last.
    lately: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    check_version: str = ""  # where it watches a check's findings

    # Not saved with the rest.
    _fetch: Callable[[str], BaselineState] = lambda scope: BaselineState()
    _baselines: dict[str, BaselineState] = field(default_factory=dict)

    @classmethod
    def load(cls, saved: dict[str, Any], fetch: Callable[[str], BaselineState]) -> Watcher:
        saved.pop("stories", None)  # format 1 kept the step's episodes here
        parts: dict[str, Any] = {
            "pool": Pool.load(saved["pool"]),
            "shared": Track.load(saved["shared"]),
            "model_history": ModelHistory(**saved.pop("serving")),
        }
        return cls(**saved | parts, _fetch=fetch)

    @property
    def changed(self) -> dict[str, BaselineState]:
        """By scope, the baselines that may differ from when it was loaded."""
        return self._baselines

    def scope_of(self, tenant: str) -> str:
        return tenant if tenant in self.own else POOLED

    def baseline(self, scope: str) -> BaselineState:
        if scope not in self._baselines:
            self._baselines[scope] = self._fetch(scope)
        return self._baselines[scope]

    def visit(self, label: str, sample: Sample) -> Visit:
        scope = self.scope_of(sample.tenant)
        baseline = self.baseline(scope)
        for track in (self.shared, baseline.track):
            track.advance(sample)
            if not track.tick % BLOCK:
                track.settle()
        return Visit(self, label, sample, scope, baseline)

    def hits(self, visit: Visit) -> list[tuple[str, int]]:
        """The keys that hold for the item and are being watched, each with its size or count."""
        baseline, sample = visit.baseline, visit.sample
        hits = baseline.rates.hits(sample) if baseline.rates else []
        if baseline.relearning:
            hits = [hit for hit in hits if not baseline.is_relearning(hit[0])]
        if hits and sample.values:
            hits = [hit for hit in hits if not hit[0].startswith(VALUE) or self._recurs(visit, hit[0])]
        if visit.scope == POOLED and baseline.rates:
            for key, value in hits if hits and self.own and self.pool.is_new(sample.tenant) else ():
                if key.endswith(f":{TIGHT}"):
                    self.pool.note_stray(key, self._hit(visit, key, value)._replace(tick=self.shared.tick))
            hits = self.pool.screen(sample.tenant, hits, baseline.absorbed, baseline.track.tick)
        return hits

    def weigh(self, visit: Visit, key: str, value: int, *, known: bool, ledger: Ledger) -> Alarm | None:
        """Add one hit to its sums. `known` says that a live episode has its condition, for other tenants."""
        rates, track = visit.baseline.rates, visit.baseline.track
        assert rates is not None
        measured, pooled = family_of(key) in MEASURES, visit.scope == POOLED
        hit = self._hit(visit, key, value)
        if pooled and not measured:
            hit, is_habit = self.pool.personal(key, hit, visit.sample, track, rates.limits.get(key, 0))
            if is_habit and not (known and hit.newcomer):
                visit.personal = True
                return None
        alone, together = track.add(key, hit), 0.0
        visit.unusual = visit.unusual or (rates.is_rare(key) and kind_of(key) != VALUE)
        visit.restless = visit.restless or (alone > RESTLESS and not measured)
        if not (pooled and measured) and len(self.own) + (pooled or bool(self.pool.learners)) > 1:
            together = self.shared.add(key, hit._replace(tick=self.shared.tick))
        if known and not hit.rate and is_exact(key):
            return self._alarm(key, track.onset(key), [visit.scope])
        if is_alarming(together, hit.bound):
            onset = self.shared.onset(key)
            sums = self._sums(key, onset.hits)
            scopes = [one for one, top in sums.items() if top >= min(_OWN_PART, max(sums.values()) / 2)]
        elif is_alarming(alone, hit.bound):
            agreed = self.pool.agreed(key, track, rates) if pooled and measured else track.onset(key)
            if agreed is None:
                return None
            onset, scopes = agreed, [visit.scope]
        else:
            return None
        if not known and kind_of(key) == VALUE and not _is_stark(onset):
            for one in (track, self.shared) if onset.items >= BLOCK else ():
                one.forget(key)  # a mix wanders, and the baseline is to follow it
            return None
        if not known and self._is_burst(visit, key, onset, ledger):
            for gauges in (track.gauges, self.shared.gauges):
                if key in gauges:
                    gauges[key].burst = True
            return None
        return self._alarm(key, onset, scopes or [visit.scope])

    def signs(self, visit: Visit, onset: Onset) -> Iterator[Alarm]:
        """Each rare key that has held since an onset, whatever its evidence."""
        rates, track = visit.baseline.rates, visit.baseline.track
        for key in dict.fromkeys([*track.gauges, *self.shared.gauges]):
            found = (*self.shared.since(key, onset.sequence), *track.since(key, onset.sequence))
            if found and rates and rates.is_rare(key):
                hits = sorted({hit.sequence: hit for hit in found}.values(), key=lambda hit: hit.sequence)
                yield Alarm(key, Onset(hits, max(onset.items, len(hits)), onset.changes), self._scopes(hits))

    def sift(self, alarm: Alarm, explained: Collection[int]) -> None:
        """Take the items that an episode explains out of the sums that raised an alarm."""
        for track in (self.shared, *(self.baseline(scope).track for scope in alarm.scopes)):
            track.sift(family_of(alarm.key), lambda hit: hit.sequence not in explained)

    def learn(self, visit: Visit, *, paused: bool) -> None:
        """While `paused` by an episode, it only gets to know newcomers."""
        sample, pooled, baseline = visit.sample, visit.scope == POOLED, visit.baseline
        if paused:
            if pooled and self.pool.is_new(sample.tenant):
                self.pool.learn(sample)
            return
        atypical = pooled and (visit.personal or sample.tenant in self.pool.apart)
        if not atypical and not (baseline.relearning and visit.restless):
            baseline.learn(sample)
        if pooled:
            counts = self.pool.learn(sample)
            if counts.items >= limits.NEEDED and len(self.own) < limits.OWN_TENANTS and not visit.restless:
                own = self._separate(sample.tenant, BaselineState())
                own.arm(counts)
                own.track.advance(sample)

    def relearn(self, families: list[str], tenants: Collection[str] | None) -> None:
        """For every tenant, or for these. A small one among them is given a baseline of its own to do it in."""
        if tenants is None:
            self.pool = Pool()
        for scope in [POOLED, *self.own] if tenants is None else tenants:
            if scope != POOLED and scope not in self.own:
                self._separate(scope, self.baseline(POOLED).copy())
            self.baseline(scope).relearn(families)
        for family in families:
            self.shared.forget(family)

    def _recurs(self, visit: Visit, key: str) -> bool:
        """Most values of a field with many come only once. One gets sums, from its first item, when it comes again."""
        rates, sample, track, path = visit.baseline.rates, visit.sample, visit.baseline.track, path_of(key)
        if not rates or not rates.values[path][1] or key in rates.rates:
            return True
        lately, bucket = self.lately.setdefault(path, {}), key.split(":")[1]
        first = lately.pop(bucket, None)
        recurs = first is not None or key in track.gauges
        lately[bucket] = [] if recurs else [self.shared.tick, track.tick, sample.sequence, sample.tenant]
        if len(lately) > _LATELY:
            del lately[next(iter(lately))]
        if first and key not in track.gauges and key not in self.shared.gauges:
            hit = Hit(first[1], first[2], first[3], 0, 0, rates.bound(key), newcomer=self.pool.is_new(first[3]))
            if self.scope_of(hit.tenant) == visit.scope and hit.tick < track.tick:
                track.add(key, hit)
            if len(self.own) + bool(self.pool.learners) > 1:
                self.shared.add(key, hit._replace(tick=first[0]))
        return recurs

    def _separate(self, tenant: str, baseline: BaselineState) -> BaselineState:
        self.pool.leave(tenant)
        self.own[tenant], self._baselines[tenant] = None, baseline
        return baseline

    def _hit(self, visit: Visit, key: str, value: int) -> Hit:
        rates, sample = visit.baseline.rates, visit.sample
        assert rates is not None
        return Hit(visit.baseline.track.tick, sample.sequence, sample.tenant, value, rates.rate(key), rates.bound(key))

    def _is_burst(self, visit: Visit, key: str, onset: Onset, ledger: Ledger) -> bool:
        """A deploy at the onset settles it, and no topic excuses a failure, or a field that was never blank before."""
        rates, (kind, _, level) = visit.baseline.rates, key.partition(":")
        if not rates or onset.changes or is_fault(key):
            return False
        if is_exact(key) and not onset.hits[-1].rate and (kind not in (TRAIT, ABSENT_STEP) or is_never_right(key)):
            return False
        if kind in MEASURES:
            if (excess := bursts.excess_of(onset, kind, rates.levels[kind][level])) > bursts.EXTREME:
                return False
            history = visit.baseline.learned().measured(kind) if visit.scope != POOLED and excess < bursts.FAR else []
            if history and bursts.is_usual_swing(onset, history):
                return True
        if kind == VALUE:
            if onset.items < min(bursts.LONGEST, 5 * rates.values[path_of(key)][2]):
                return True
            value = ledger.value(visit.sample.sequence, visit.label, path_of(key), key.split(":")[1])
            if value is None or (type(value.operand) is str and bursts.is_from_the_input(value.operand, onset, ledger)):
                return True
        return bursts.is_topical(onset, ledger)

    def _alarm(self, key: str, onset: Onset, scopes: list[str]) -> Alarm:
        """Add the items of other scopes that are too few to show anything alone, but are plainly the same."""
        if family_of(key) in MEASURES:
            tight, since = f"{family_of(key)}:{TIGHT}", self.shared.tick - onset.items - 1
            others = [hit for name, hit in self.pool.strays if name == tight and hit.tick >= since]
            others += self.shared.since(tight, onset.sequence)
        else:
            others = self.shared.onset(key).hits if key in self.shared.gauges else []
        known = {hit.sequence for hit in onset.hits}
        others = [hit for hit in others if not hit.rate]
        hits = sorted([*onset.hits, *(hit for hit in others if hit.sequence not in known)], key=lambda h: h.sequence)
        widened = Onset(hits, onset.items + len(hits) - len(known), onset.changes)
        return Alarm(key, widened, list(dict.fromkeys([*scopes, *self._scopes(others)])))

    def _scopes(self, hits: Iterable[Hit]) -> list[str]:
        return list(dict.fromkeys(self.scope_of(hit.tenant) for hit in hits))

    def _sums(self, key: str, hits: list[Hit]) -> dict[str, float]:
        """The scopes of those hits, each with its own highest sum."""
        tracks = {scope: self.baseline(scope).track for scope in self._scopes(hits)}
        return {scope: track.gauges[key].at(track.tick) for scope, track in tracks.items() if key in track.gauges}


def _is_stark(onset: Onset) -> bool:
    normal, now = sum(hit.rate for hit in onset.hits) / len(onset.hits), len(onset.hits) / onset.items
    return now * (1 - normal) >= STARK * normal * (1 - now)
