"""Watching one step: each item is judged against its tenant's baseline, which may then learn from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recovery.drift.detector import limits
from recovery.drift.detector.baselines import BLOCK, BaselineState
from recovery.drift.detector.cusum import RESTLESS, Hit, is_alarming
from recovery.drift.detector.live_episodes import PATIENCE, POOLED, LiveEpisode
from recovery.drift.detector.model_changes import ModelHistory
from recovery.drift.detector.pool import Pool
from recovery.drift.detector.rates import Rates, family_of
from recovery.drift.detector.samples import MEASURES, Sample
from recovery.drift.detector.tracks import Onset, Track

_OWN_PART = 3.0  # the sum that makes a tenant part of a change that several showed together


class Seen(NamedTuple):
    """How an item was judged at one step. The `output` step needs this when it repeats that step's answer."""

    unusual: bool
    in_episode: bool


@dataclass
class Watcher:
    """A scope is a tenant that has its own baseline, or POOLED."""

    STORED_AS = {"episodes": "stories", "model_history": "serving"}

    own: dict[str, None] = field(default_factory=dict)
    pool: Pool = field(default_factory=Pool)
    # Over all scopes, each item against its own: a deploy that breaks twenty tenants shows as soon as it would in one.
    shared: Track = field(default_factory=Track)
    model_history: ModelHistory = field(default_factory=ModelHistory)
    episodes: list[LiveEpisode] = field(default_factory=list)  # the live ones
    opened: int = 0

    # Not saved with the rest.
    _fetch: Callable[[str], BaselineState] = lambda scope: BaselineState()
    _baselines: dict[str, BaselineState] = field(default_factory=dict)
    _touched: dict[int, LiveEpisode] = field(default_factory=dict)

    @classmethod
    def load(cls, saved: dict[str, Any], fetch: Callable[[str], BaselineState]) -> Watcher:
        parts: dict[str, Any] = {
            "pool": Pool.load(saved["pool"]),
            "shared": Track.load(saved["shared"]),
            "model_history": ModelHistory(**saved.pop("serving")),
            "episodes": [LiveEpisode.load(episode) for episode in saved.pop("stories")],
        }
        return cls(**saved | parts, _fetch=fetch)

    @property
    def changed(self) -> tuple[dict[str, BaselineState], list[LiveEpisode]]:
        """The baselines, by scope, and the episodes that may differ from when it was loaded."""
        return self._baselines, list(self._touched.values())

    def observe(self, sample: Sample, repeats: Seen | None = None) -> Seen | None:
        """`repeats` is given if this answer was already judged at the step before. Returns None while unarmed."""
        scope = sample.tenant if sample.tenant in self.own else POOLED
        baseline = self._baseline(scope)
        for track in (self.shared, baseline.track):
            track.advance(sample)
            if not track.tick % BLOCK:
                track.settle()
        paused = self._follow(scope, sample)
        rates, unusual, restless = baseline.rates, False, False
        if rates:
            hits = rates.hits(sample)
            if scope == POOLED:
                hits = self.pool.screen(sample.tenant, hits, baseline.absorbed, baseline.track.tick)
            if repeats:  # only the agent's own checks can have something to add
                events = {} if repeats.unusual else sample.profile.events
                hits = [hit for hit in hits if hit[0] in events and events[hit[0]].is_own_check()]
            for key, value in hits:
                unusual = unusual or rates.is_rare(key)
                restless |= self._weigh(key, value, scope, rates, sample)
        paused = paused or any(scope in episode.scopes for episode in self.episodes)
        if not paused and not (repeats and repeats.in_episode):
            self._learn(scope, baseline, sample, restless)
        return Seen(unusual, paused) if rates or baseline.accepted else None

    def accept(self, number: int) -> None:
        """End an episode, and let its baselines start again from the next item."""
        episode = next(episode for episode in self.episodes if episode.number == number)
        self.episodes.remove(episode)
        self.shared.gauges.clear()
        for scope in episode.scopes:
            self._baseline(scope).start_again()
        if POOLED in episode.scopes:
            self.pool = Pool()

    def _baseline(self, scope: str) -> BaselineState:
        if scope not in self._baselines:
            self._baselines[scope] = self._fetch(scope)
        return self._baselines[scope]

    def _follow(self, scope: str, sample: Sample) -> bool:
        episodes = [episode for episode in self.episodes if scope in episode.scopes]
        for episode in episodes:
            episode.follow(scope, sample, self.shared.tick)
            self._touched[episode.number] = episode
            if episode.last is not None:
                self.episodes.remove(episode)
        return bool(episodes)

    def _learn(self, scope: str, baseline: BaselineState, sample: Sample, restless: bool) -> None:
        if scope != POOLED or sample.tenant not in self.pool.apart:
            baseline.learn(sample)
        if scope == POOLED and not restless:
            counts = self.pool.learn(sample)
            if counts.items >= limits.NEEDED and len(self.own) < limits.OWN_TENANTS:
                self.pool.leave(sample.tenant)
                self.own[sample.tenant] = None
                own = self._baselines[sample.tenant] = BaselineState()
                own.arm(counts)
                own.track.advance(sample)

    def _weigh(self, key: str, value: int, scope: str, rates: Rates, sample: Sample) -> bool:
        """Add one hit to its sums, and act on them. Returns whether the item is too suspect to learn from."""
        family, track = family_of(key), self._baselines[scope].track
        if self.episodes and any(episode.covers(scope, family) for episode in self.episodes):
            return False
        measured = family in MEASURES
        pooled_size = measured and scope == POOLED
        hit = Hit(track.tick, sample.sequence, sample.tenant, value, rates.rate(key), rates.bound(key))
        alone, together = track.add(key, hit), 0.0
        if not pooled_size and len(self.own) + bool(self.pool.learners) > 1:
            together = self.shared.add(key, hit._replace(tick=self.shared.tick))
        if is_alarming(together, hit.bound):
            onset = self.shared.onset(key)
            sums = self._sums(key, onset.hits)
            scopes = [one for one, top in sums.items() if top >= min(_OWN_PART, max(sums.values()) / 2)]
            self._trip(key, onset, scopes, scope, sample)
        elif is_alarming(alone, hit.bound) and pooled_size:
            if agreed := self.pool.agreed(key, track, rates):
                self._trip(key, agreed, [scope], scope, sample)
        elif is_alarming(alone, hit.bound) or (not measured and not hit.rate and self._with_family(family)):
            onset = track.onset(key)
            newly = [one for one in self.shared.since(key, onset.sequence) if not measured and not one.rate]
            self._trip(key, onset, list(dict.fromkeys([scope, *self._sums(key, newly)])), scope, sample)
        return alone > RESTLESS and not measured

    def _sums(self, key: str, hits: list[Hit]) -> dict[str, float]:
        """The scopes of those hits, each with its own highest sum."""
        scopes = dict.fromkeys(hit.tenant if hit.tenant in self.own else POOLED for hit in hits)
        tracks = {scope: self._baseline(scope).track for scope in scopes}
        return {scope: track.gauges[key].at(track.tick) for scope, track in tracks.items() if key in track.gauges}

    def _trip(self, key: str, onset: Onset, scopes: list[str], scope: str, sample: Sample) -> None:
        """Open an episode, or join a live one that has this condition or that already selects this item."""
        family = family_of(key)
        episode = self._with_family(family) or next((one for one in self.episodes if one.selects(scope, sample)), None)
        if episode is None:
            self.opened += 1
            episode = LiveEpisode(self.opened, onset.sequence, sample.sequence, onset.changes)
            self.episodes.append(episode)
        self._touched[episode.number] = episode
        for joining in scopes or [scope]:
            baseline = self._baselines[joining]
            if joining == POOLED:
                unlike = self.pool.unlike(family) if family in MEASURES else []
                episode.outside = episode.outside if POOLED in episode.scopes else [*self.own, *unlike]
                hits = [*onset.hits, *baseline.track.since(key, onset.sequence)]
                tenants = [hit.tenant for hit in hits if hit.tenant not in episode.outside]
            else:
                tenants = [joining]
            episode.join(joining, family, baseline.freeze(key, onset.sequence), onset, self.shared.tick)
            for tenant in tenants:
                episode.name(tenant)
        self.shared.forget(family)

    def _with_family(self, family: str) -> LiveEpisode | None:
        recent = (episode for episode in self.episodes if self.shared.tick - episode.last_hit <= PATIENCE)
        return next((episode for episode in recent if family in episode.recoveries), None)
