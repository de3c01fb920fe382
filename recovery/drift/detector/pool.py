"""A step's small tenants, which differ for good reasons.

What a tenant has always done is no change. And it takes three tenants to say that sizes moved.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from papayya.core.conditions import FieldCondition
from papayya.core.paths import BLANK
from recovery.drift.detector import limits
from recovery.drift.detector.counts import Counts
from recovery.drift.detector.cusum import RESTLESS, Hit, evidence
from recovery.drift.detector.keys import MEASURES, family_of, is_exact, is_fault, is_never_right, parse
from recovery.drift.detector.rates import RARE, Rates
from recovery.drift.detector.samples import Sample, crosses
from recovery.drift.detector.tracks import Onset, Track

AGREEING = 3
KNOWN = 5  # items, before which a tenant is a newcomer
_WELL_KNOWN = 15
USUAL = 0.5  # a condition that held for this share of a tenant's items is just how that tenant is
_HITS_ALONE = 8  # of one tenant, with no agreement, before it is set apart
_CROWD = 6  # tenants that share a run of hits
_STRAYS = 20
_CALM = 30  # its normal items in a row before it is taken back
_VOTE_LASTS = 300  # items of the pool, from the tenant's last hit


@dataclass
class Apart:
    """A tenant whose sizes are unlike the pool's. They neither move the pool's sums nor teach it."""

    moved: Onset | None  # None for one that has been so from its first items
    last_hit: int  # a tick of the pool
    calm: int = 0


@dataclass
class Pool:
    learners: dict[str, Counts] = field(default_factory=dict)  # the one that was heard longest ago comes first
    largest: int = 0  # the most items that any one tenant has taught the pool
    apart: dict[str, dict[str, Apart]] = field(default_factory=dict)  # by tenant, then by measure
    strays: list[list[Any]] = field(default_factory=list)  # newcomers' latest odd sizes: [key, hit]

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Pool:
        learners = {tenant: Counts(**counts) for tenant, counts in saved["learners"].items()}
        apart = {
            tenant: {measure: Apart(**one | {"moved": _load_onset(one["moved"])}) for measure, one in measures.items()}
            for tenant, measures in saved["apart"].items()
        }
        return cls(learners, saved["largest"], apart, [[key, Hit(*hit)] for key, hit in saved.get("strays", ())])

    def learn(self, sample: Sample) -> Counts:
        known = sample.tenant in self.learners
        counts = self.learners[sample.tenant] = self.learners.pop(sample.tenant) if known else Counts()
        if counts.items < limits.NEEDED:
            counts.add(sample)
            self.largest = max(self.largest, int(counts.items))
        if len(self.learners) > limits.LEARNERS:
            self.leave(next(iter(self.learners)))
        return counts

    def leave(self, tenant: str) -> None:
        self.learners.pop(tenant, None)
        self.apart.pop(tenant, None)

    def is_new(self, tenant: str) -> bool:
        return tenant not in self.learners or self.learners[tenant].items < KNOWN

    def note_stray(self, key: str, hit: Hit) -> None:
        """It proves nothing. But should large tenants' sizes turn out to have moved just then, it is one of them."""
        self.strays = [*self.strays[1 - _STRAYS :], [key, hit]]

    def personal(self, key: str, hit: Hit, sample: Sample, track: Track, limit: float) -> tuple[Hit, bool]:
        """The hit with what is usual for its tenant, and whether the tenant has simply always been so."""
        if (counts := self.learners.get(hit.tenant)) is None:
            return hit._replace(newcomer=True), False
        everyones = track.gauges[key].hits if key in track.gauges else []
        suspect, is_common = [one for one in everyones if one.tenant == hit.tenant], hit.rate >= RARE
        if is_common and len(suspect) <= len(everyones) / _CROWD:  # the pool's rate allows for its tenants' habits
            return hit._replace(nth=int(counts.items)), False
        known_by = suspect[0].nth if suspect else counts.items  # its items before any came under suspicion
        newcomer, is_wrong = known_by < KNOWN, _is_wrong_for_anyone(key, hit, sample)
        if newcomer and is_wrong:
            usual = 0.0
        elif suspect and not is_common and (is_wrong or known_by >= _WELL_KNOWN):
            usual = suspect[0].usual  # its hits under suspicion teach nothing
        else:
            usual = counts.times(key, limit) / (counts.items + 1)
        lull = max(0, int(counts.items) - suspect[-1].nth - 1) if suspect else 0
        is_habit = usual >= USUAL and (newcomer or is_common or not suspect)
        return hit._replace(usual=usual, newcomer=newcomer, nth=int(counts.items), lull=lull), is_habit

    def screen(self, tenant: str, hits: list[tuple[str, int]], seen: int, tick: int) -> list[tuple[str, int]]:
        """The hits that count. Sizes are ignored while half or more of the pool's items come from one tenant."""
        ignored = MEASURES if seen <= 2 * self.largest else self.apart.get(tenant, {})
        if tenant in self.apart:
            self._follow(tenant, {family_of(key) for key, _ in hits}, tick)
        return [hit for hit in hits if family_of(hit[0]) not in ignored] if ignored else hits

    def agreed(self, key: str, track: Track, rates: Rates) -> Onset | None:
        """For a size or count whose sum has crossed the threshold: its onset, if enough tenants bear it out."""
        onset, measure = track.onset(key), family_of(key)
        threshold = rates.levels[measure][key.partition(":")[2]]
        weights = sorted(
            count if count > 1 and self._was_normal(tenant, measure, threshold, count) else 1
            for tenant, count in Counter(hit.tenant for hit in onset.hits).items()
        )
        if onset.evidence_of(onset.hits[: sum(weights[: 1 - AGREEING])]) >= RESTLESS:
            return onset
        tenant, count = Counter(hit.tenant for hit in track.gauges[key].hits).most_common(1)[0]
        if count < _HITS_ALONE or tenant not in self.learners:
            return None
        own = [hit for hit in onset.hits if hit.tenant == tenant]
        was_normal = self._was_normal(tenant, measure, threshold, count)
        moved = Onset(own, own[-1].tick - own[0].tick + 1, onset.changes) if own and was_normal else None
        self.apart.setdefault(tenant, {})[measure] = Apart(moved, track.tick)
        votes = sorted(self._votes(measure, track.tick), key=lambda vote: vote.sequence)
        if len(votes) >= AGREEING:
            hits = sorted(hit for vote in votes for hit in vote.hits)
            items = min(track.tick - hits[0].tick + 1, sum(vote.items for vote in votes))
            return Onset(hits, items, votes[0].changes)
        track.sift(measure, lambda hit: hit.tenant != tenant)
        return None

    def unlike(self, family: str, limit: float, normal: float, moved: Collection[str]) -> list[str]:
        """The tenants that normally meet one of the pool's conditions. Those whose sizes moved rejoin the pool."""
        for measures in self.apart.values():
            if family in measures and measures[family].moved:
                del measures[family]
        self.apart = {tenant: measures for tenant, measures in self.apart.items() if measures}
        found = dict.fromkeys(tenant for tenant, measures in self.apart.items() if family in measures)
        for tenant, counts in self.learners.items():
            times = counts.times(family, limit) if counts.items >= KNOWN and tenant not in moved else 0
            # A few items may well have a common label by chance.
            if times >= USUAL * counts.items and evidence(times, counts.items, normal) >= RESTLESS:
                found[tenant] = None
        return list(found)

    def _votes(self, measure: str, tick: int) -> list[Onset]:
        apart = (measures[measure] for measures in self.apart.values() if measure in measures)
        return [one.moved for one in apart if one.moved and tick - one.last_hit <= _VOTE_LASTS]

    def _was_normal(self, tenant: str, measure: str, threshold: int, hits: int) -> bool:
        """Whether the tenant had items before these hits, and they were like the pool's."""
        values = self.learners[tenant].measured(measure) if tenant in self.learners else []
        crossed = [crosses(measure, value, threshold) for value in values]
        while crossed and hits > 1:  # the last hit has not been learned yet
            hits -= crossed.pop()
        return len(crossed) >= 3 and 4 * sum(crossed) <= len(crossed)

    def _follow(self, tenant: str, crossed: set[str], tick: int) -> None:
        for measure, apart in list(self.apart[tenant].items()):
            apart.calm, apart.last_hit = (0, tick) if measure in crossed else (apart.calm + 1, apart.last_hit)
            if apart.calm >= _CALM:
                del self.apart[tenant][measure]
        if not self.apart[tenant]:
            del self.apart[tenant]


def _is_wrong_for_anyone(key: str, hit: Hit, sample: Sample) -> bool:
    """A new tenant may lack a field. It may not fail, or be given an empty one that no other tenant is."""
    if is_exact(key) and isinstance(condition := parse(key), FieldCondition):
        is_null = sample.answers is not None and sample.answers.is_null(condition.key)
        return not hit.rate and sample.profile.paths.get(condition.key) == BLANK and not is_null
    return is_fault(key) or (not hit.rate and is_never_right(key))


def _load_onset(saved: Any) -> Onset | None:
    return saved and Onset([Hit(*hit) for hit in saved[0]], saved[1], saved[2])
