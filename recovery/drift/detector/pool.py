"""A step's small tenants. Their sizes differ for good reasons, so it takes three of them to say that sizes moved."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from recovery.drift.detector import limits
from recovery.drift.detector.counts import Counts
from recovery.drift.detector.cusum import RESTLESS, Gauge, Hit, evidence
from recovery.drift.detector.rates import Rates, family_of
from recovery.drift.detector.samples import MEASURES, Sample, crosses
from recovery.drift.detector.tracks import Onset, Track

AGREEING = 3
_HITS_ALONE = 8  # of one tenant, with no agreement, before it is set apart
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

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Pool:
        learners = {tenant: Counts(**counts) for tenant, counts in saved["learners"].items()}
        apart = {
            tenant: {measure: Apart(**one | {"moved": _load_onset(one["moved"])}) for measure, one in measures.items()}
            for tenant, measures in saved["apart"].items()
        }
        return cls(learners, saved["largest"], apart)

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
        del self.learners[tenant]
        self.apart.pop(tenant, None)

    def screen(self, tenant: str, hits: list[tuple[str, int]], seen: int, tick: int) -> list[tuple[str, int]]:
        """The hits that count. Sizes are ignored while half or more of the pool's items come from one tenant."""
        ignored = MEASURES if seen <= 2 * self.largest else self.apart.get(tenant, {})
        if tenant in self.apart:
            self._follow(tenant, {family_of(key) for key, _ in hits}, tick)
        return [hit for hit in hits if family_of(hit[0]) not in ignored] if ignored else hits

    def agreed(self, key: str, track: Track, rates: Rates) -> Onset | None:
        """For a size or count whose sum has crossed the threshold: its onset, if enough tenants bear it out."""
        onset, measure = track.onset(key), family_of(key)
        leaders = Counter(hit.tenant for hit in onset.hits).most_common(AGREEING - 1)
        theirs = sum(count for _, count in leaders)
        if evidence(len(onset.hits) - theirs, onset.items - theirs, rates.bound(key)) >= RESTLESS:
            return onset
        tenant, count = Counter(hit.tenant for hit in track.gauges[key].hits).most_common(1)[0]
        if count < _HITS_ALONE or tenant not in self.learners:
            return None
        own = [hit for hit in onset.hits if hit.tenant == tenant]
        was_normal = self._was_normal(tenant, measure, rates.levels[measure][key.partition(":")[2]], count)
        moved = Onset(own, own[-1].tick - own[0].tick + 1, onset.changes) if own and was_normal else None
        self.apart.setdefault(tenant, {})[measure] = Apart(moved, track.tick)
        votes = sorted(self._votes(measure, track.tick), key=lambda vote: vote.sequence)
        if len(votes) >= AGREEING:
            hits = sorted(hit for vote in votes for hit in vote.hits)
            items = min(track.tick - hits[0].tick + 1, sum(vote.items for vote in votes))
            return Onset(hits, items, votes[0].changes)
        for name in [name for name in track.gauges if family_of(name) == measure]:
            if others := [hit for hit in track.gauges.pop(name).hits if hit.tenant != tenant]:
                track.gauges[name] = Gauge.of(others)
        return None

    def unlike(self, measure: str) -> list[str]:
        """The tenants that normally cross the pool's threshold. Those whose sizes moved rejoin the pool."""
        for measures in self.apart.values():
            if measure in measures and measures[measure].moved:
                del measures[measure]
        self.apart = {tenant: measures for tenant, measures in self.apart.items() if measures}
        return [tenant for tenant, measures in self.apart.items() if measure in measures]

    def _votes(self, measure: str, tick: int) -> list[Onset]:
        apart = (measures[measure] for measures in self.apart.values() if measure in measures)
        return [one.moved for one in apart if one.moved and tick - one.last_hit <= _VOTE_LASTS]

    def _was_normal(self, tenant: str, measure: str, threshold: int, hits: int) -> bool:
        """Whether the tenant had items before these hits, and they were like the pool's."""
        crossed = [crosses(measure, v, threshold) for v in self.learners[tenant].series[[*MEASURES].index(measure)]]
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


def _load_onset(saved: Any) -> Onset | None:
    return saved and Onset([Hit(*hit) for hit in saved[0]], saved[1], saved[2])
