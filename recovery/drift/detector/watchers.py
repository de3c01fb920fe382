"""The fold for one step: each item is judged against its tenant's baseline, and then may teach it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recovery.drift.detector import limits
from recovery.drift.detector.baselines import BLOCK, BaselineState
from recovery.drift.detector.cusum import RESTLESS, Hit, is_alarming
from recovery.drift.detector.live_episodes import PATIENCE, POOLED, LiveEpisode
from recovery.drift.detector.model_changes import Serving
from recovery.drift.detector.pool import Pool
from recovery.drift.detector.rates import Rates, family_of
from recovery.drift.detector.samples import MEASURES, Sample
from recovery.drift.detector.tracks import Onset, Track

_OWN_PART = 3.0  # the sum that makes a tenant part of a change that several showed together


class Seen(NamedTuple):
    """What a step made of an item, for the `output` step that repeats it."""

    unusual: bool
    in_episode: bool


@dataclass
class Watcher:
    """A scope is a tenant that has its own baseline, or POOLED."""

    own: dict[str, None] = field(default_factory=dict)
    pool: Pool = field(default_factory=Pool)
    # Over all scopes, each item against its own: a deploy that breaks twenty tenants shows as soon as it would in one.
    shared: Track = field(default_factory=Track)
    serving: Serving = field(default_factory=Serving)
    stories: list[LiveEpisode] = field(default_factory=list)  # the live ones
    opened: int = 0

    # Not saved with the rest.
    _fetch: Callable[[str], BaselineState] = lambda scope: BaselineState()
    _normals: dict[str, BaselineState] = field(default_factory=dict)
    _touched: dict[int, LiveEpisode] = field(default_factory=dict)

    @classmethod
    def load(cls, saved: dict[str, Any], fetch: Callable[[str], BaselineState]) -> Watcher:
        parts: dict[str, Any] = {
            "pool": Pool.load(saved["pool"]),
            "shared": Track.load(saved["shared"]),
            "serving": Serving(**saved["serving"]),
            "stories": [LiveEpisode.load(story) for story in saved["stories"]],
        }
        return cls(**saved | parts, _fetch=fetch)

    @property
    def changed(self) -> tuple[dict[str, BaselineState], list[LiveEpisode]]:
        """The baselines, by scope, and the stories that may differ from when it was loaded."""
        return self._normals, list(self._touched.values())

    def observe(self, sample: Sample, repeats: Seen | None = None) -> Seen | None:
        """`repeats` is given for an answer that the step before has been judged on. Returns None while unarmed."""
        scope = sample.tenant if sample.tenant in self.own else POOLED
        normal = self._normal(scope)
        for track in (self.shared, normal.track):
            track.advance(sample)
            if not track.tick % BLOCK:
                track.settle()
        paused = self._follow(scope, sample)
        norms, unusual, restless = normal.norms, False, False
        if norms:
            hits = norms.hits(sample)
            if scope == POOLED:
                hits = self.pool.screen(sample.tenant, hits, normal.absorbed, normal.track.tick)
            if repeats:  # only the agent's own checks can have something to add
                hits = [hit for hit in hits if hit[0].startswith("verdict:user:") and not repeats.unusual]
            for key, value in hits:
                unusual = unusual or norms.is_rare(key)
                restless |= self._weigh(key, value, scope, norms, sample)
        paused = paused or any(scope in story.scopes for story in self.stories)
        if not paused and not (repeats and repeats.in_episode):
            self._learn(scope, normal, sample, restless)
        return Seen(unusual, paused) if norms or normal.accepted else None

    def accept(self, number: int) -> None:
        """End a story, and let its baselines start again from the next item."""
        story = next(story for story in self.stories if story.number == number)
        self.stories.remove(story)
        self.shared.gauges.clear()
        for scope in story.scopes:
            self._normal(scope).start_again()
        if POOLED in story.scopes:
            self.pool = Pool()

    def _normal(self, scope: str) -> BaselineState:
        if scope not in self._normals:
            self._normals[scope] = self._fetch(scope)
        return self._normals[scope]

    def _follow(self, scope: str, sample: Sample) -> bool:
        stories = [story for story in self.stories if scope in story.scopes]
        for story in stories:
            story.follow(scope, sample, self.shared.tick)
            self._touched[story.number] = story
            if story.last is not None:
                self.stories.remove(story)
        return bool(stories)

    def _learn(self, scope: str, normal: BaselineState, sample: Sample, restless: bool) -> None:
        if scope != POOLED or sample.tenant not in self.pool.apart:
            normal.learn(sample)
        if scope == POOLED and not restless:
            tally = self.pool.learn(sample)
            if tally.items >= limits.NEEDED and len(self.own) < limits.OWN_TENANTS:
                self.pool.leave(sample.tenant)
                self.own[sample.tenant] = None
                own = self._normals[sample.tenant] = BaselineState()
                own.arm(tally)
                own.track.advance(sample)

    def _weigh(self, key: str, value: int, scope: str, norms: Rates, sample: Sample) -> bool:
        """Add one hit to its sums, and act on them. Returns whether the item is too suspect to learn from."""
        family, track = family_of(key), self._normals[scope].track
        if self.stories and self._is_covered(scope, family):
            return False
        measured = family in MEASURES
        pooled_size = measured and scope == POOLED
        hit = Hit(track.tick, sample.sequence, sample.tenant, value, norms.rate(key), norms.bound(key))
        alone, together = track.add(key, hit), 0.0
        if not pooled_size and len(self.own) + bool(self.pool.learners) > 1:
            together = self.shared.add(key, hit._replace(tick=self.shared.tick))
        if is_alarming(together, hit.bound):
            onset = self.shared.onset(key)
            sums = self._sums(key, onset.hits)
            scopes = [one for one, top in sums.items() if top >= min(_OWN_PART, max(sums.values()) / 2)]
            self._trip(key, onset, scopes, scope, sample)
        elif is_alarming(alone, hit.bound) and pooled_size:
            if agreed := self.pool.agreed(key, track, norms):
                self._trip(key, agreed, [scope], scope, sample)
        elif is_alarming(alone, hit.bound) or (not measured and not hit.rate and self._with_family(family)):
            onset = track.onset(key)
            newly = [one for one in self.shared.since(key, onset.sequence) if not measured and not one.rate]
            self._trip(key, onset, list(dict.fromkeys([scope, *self._sums(key, newly)])), scope, sample)
        return alone > RESTLESS and not measured

    def _sums(self, key: str, hits: list[Hit]) -> dict[str, float]:
        """The scopes of those hits, each with its own highest sum."""
        scopes = dict.fromkeys(hit.tenant if hit.tenant in self.own else POOLED for hit in hits)
        tracks = {scope: self._normal(scope).track for scope in scopes}
        return {scope: track.gauges[key].at(track.tick) for scope, track in tracks.items() if key in track.gauges}

    def _trip(self, key: str, onset: Onset, scopes: list[str], scope: str, sample: Sample) -> None:
        """One story takes the same condition in other tenants, and other conditions on the same items."""
        family = family_of(key)
        story = self._with_family(family) or next((one for one in self.stories if one.selects(scope, sample)), None)
        if story is None:
            self.opened += 1
            story = LiveEpisode(self.opened, onset.sequence, sample.sequence, onset.changes)
            self.stories.append(story)
        self._touched[story.number] = story
        for joining in scopes or [scope]:
            normal = self._normals[joining]
            if joining == POOLED:
                unlike = self.pool.unlike(family) if family in MEASURES else []
                story.outside = story.outside if POOLED in story.scopes else [*self.own, *unlike]
                hits = [*onset.hits, *normal.track.since(key, onset.sequence)]
                tenants = [hit.tenant for hit in hits if hit.tenant not in story.outside]
            else:
                tenants = [joining]
            story.join(joining, family, normal.freeze(key, onset.sequence), onset, self.shared.tick)
            for tenant in tenants:
                story.name(tenant)
        self.shared.forget(family)

    def _with_family(self, family: str) -> LiveEpisode | None:
        recent = (story for story in self.stories if self.shared.tick - story.last_hit <= PATIENCE)
        return next((story for story in recent if family in story.recoveries), None)

    def _is_covered(self, scope: str, family: str) -> bool:
        """Whether a live story has this condition for the scope, or has the field that it lies within."""
        known = [name for story in self.stories for name in story.scopes.get(scope, ())]
        if family in known:
            return True
        within = family.replace("field_missing:", "field_blank:", 1)
        return any(name.startswith("field_blank:") and within.startswith((f"{name}.", f"{name}[]")) for name in known)
