"""One baseline: it is armed after 200 items, and from then on learns only from items that showed no drift."""

from __future__ import annotations

import json
import statistics
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from recovery.drift.detector.counts import Counts
from recovery.drift.detector.cusum import RESTLESS, evidence
from recovery.drift.detector.keys import LOOSE, MEASURES, TIGHT, accounts_for, family_of, is_exact, whole_of
from recovery.drift.detector.limits import NEEDED
from recovery.drift.detector.rates import Rates, fit
from recovery.drift.detector.samples import Sample, crosses
from recovery.drift.detector.tracks import Track

BLOCK = 50


@dataclass
class BaselineState:
    """Items gather in `fresh`, then wait in `held` for one more block, in case they are the start of a change."""

    STORED_AS = {"rates": "norms"}

    track: Track = field(default_factory=Track)
    rates: Rates | None = None  # until it is armed
    fresh: Counts = field(default_factory=Counts)
    held: Counts = field(default_factory=Counts)
    absorbed: int = 0
    accepted: bool = False  # an earlier release disarmed it, on accepting an episode
    relearning: list[str] = field(default_factory=list)  # accepted families; unwatched until `fresh` has 200 items
    _learned: Counts | str = field(default_factory=Counts)  # as it was stored, until it has to change

    @classmethod
    def load(cls, saved: dict[str, Any], learned: str) -> BaselineState:
        parts: dict[str, Any] = {
            "track": Track.load(saved["track"]),
            "rates": (rates := saved.pop("norms")) and Rates(**rates),
            "fresh": Counts(**saved["fresh"]),
            "held": Counts(**saved["held"]),
        }
        return cls(**saved | parts, _learned=learned)

    @property
    def seen(self) -> int:
        return (0 if self.relearning else self.absorbed) + int(self.held.items + self.fresh.items)

    @property
    def newly_learned(self) -> Counts | None:
        return None if isinstance(self._learned, str) else self._learned

    def learned(self) -> Counts:
        if isinstance(self._learned, str):
            self._learned = Counts(**json.loads(self._learned))
        return self._learned

    def arm(self, counts: Counts) -> None:
        self._learned, self.rates, self.absorbed, self.fresh = counts, fit(counts), int(counts.items), Counts()

    def relearn(self, families: list[str]) -> None:
        """Learn these families again from the next items, and go on watching the rest meanwhile."""
        self.held, self.fresh = Counts(), Counts()
        if self.rates:
            self.relearning = list(dict.fromkeys([*self.relearning, *map(whole_of, families)]))
        for family in families:
            self.track.forget(family)

    def copy(self) -> BaselineState:
        return BaselineState(Track(), self.rates, relearning=self.relearning, _learned=deepcopy(self.learned()))

    def learn(self, sample: Sample) -> None:
        self.fresh.add(sample)
        if self.rates is None:
            if self.fresh.items >= NEEDED:
                self.arm(self.fresh)
        elif self.relearning:
            if self.fresh.items >= NEEDED:
                self._adopt()
        elif self.fresh.items >= BLOCK:
            if self.held.items and self.track.settle() <= RESTLESS:
                learned = self.learned()
                learned.absorb(self.held)
                self.absorbed += int(self.held.items)
                self.rates = fit(learned)
                for measure in MEASURES:
                    if measure not in self.rates.levels:  # too few recent items have it
                        self.track.forget(measure)
            self.held, self.fresh = self.fresh, Counts()

    def is_relearning(self, key: str) -> bool:
        return any(accounts_for(family, whole_of(family_of(key))) for family in self.relearning)

    def freeze(self, label: str, key: str, since: int, quote: str) -> tuple[str, float, float] | None:
        """Returns an episode's condition as text, its normal rate and that rate's bound. Drops unlearned items.

        `quote` is the condition of a value or a phrase, which no baseline knows.
        """
        family = family_of(key)
        if self.rates is None:
            return None
        if family in self.rates.levels:
            level = self._level(self.rates, family, since)
            key, quote = f"{family}:{level}", f"{family}:{self.rates.levels[family][level]}"
        if not (condition := quote or self.rates.condition(label, key)):
            return None
        if not self.relearning:
            self.held, self.fresh = Counts(), Counts()
        self.track.forget(family)
        return condition, self.rates.rate(key), self.rates.bound(key)

    def _adopt(self) -> None:
        self.learned().graft(self.fresh, self.relearning)
        self.rates, self.absorbed = fit(self.learned()), int(self.fresh.items)
        self.fresh, self.relearning = Counts(), []
        self.track.gauges = {key: gauge for key, gauge in self.track.gauges.items() if is_exact(key)}

    def _level(self, rates: Rates, measure: str, since: int) -> str:
        """The tight threshold selects fewer normal items, so it is taken unless it would leave out moved ones."""
        levels = rates.levels[measure]
        hits = self.track.since(f"{measure}:{LOOSE}", since)
        if LOOSE not in levels or not hits:
            return TIGHT
        beyond = [hit.value for hit in hits if crosses(measure, hit.value, levels[TIGHT])]
        if not beyond:
            return LOOSE
        items = self.track.tick - hits[0].tick + 1
        normal = max(1e-6, rates.bound(f"{measure}:{LOOSE}") - rates.rate(f"{measure}:{TIGHT}"))
        if evidence(len(hits) - len(beyond), items - len(beyond), normal) >= 2:
            return LOOSE
        # With only a few items to go by, values just past the threshold say that others will fall just short of it.
        middle = statistics.median(beyond)
        near = middle * 0.75 < levels[TIGHT] if MEASURES[measure].ceiling else middle > levels[TIGHT] * 0.75
        return LOOSE if near and 2 * len(beyond) >= items else TIGHT
