"""Watching one agent. A fault raises alarms for many conditions and steps, which are gathered into one episode."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from papayya.core.record import OUTPUT
from recovery.drift.detector.bursts import Inputs
from recovery.drift.detector.cusum import RESTLESS
from recovery.drift.detector.live_episodes import RECENT, LiveEpisode
from recovery.drift.detector.rates import family_of, is_exact
from recovery.drift.detector.samples import Sample
from recovery.drift.detector.tracks import Onset
from recovery.drift.detector.watchers import Alarm, Visit, Watcher

_LATER = 10  # of an episode's items that a condition should have held for, had it begun with the episode

Visits = Mapping[str, Visit]


class Detector:
    """`watcher` gives a label's watcher, or None past the limit. It is told whether the step declares fields."""

    def __init__(
        self, episodes: list[LiveEpisode], watcher: Callable[[str, bool], Watcher | None], inputs: Inputs | None = None
    ) -> None:
        self.episodes = episodes  # the live ones
        self.touched: dict[tuple[str, int], LiveEpisode] = {}  # those that may have changed, closed ones too
        self._watcher, self._inputs = watcher, inputs

    def observe(self, samples: Mapping[str, Sample]) -> Visits:
        """Judge one item, given its samples by label in the order in which the steps ran."""
        visits = {
            label: watcher.visit(sample)
            for label, sample in samples.items()
            if (watcher := self._watcher(label, bool(sample.profile.declared)))
        }
        followed = list(self.episodes)
        selecting = [episode for episode in followed if self._follow(episode, visits)]
        alarms = []
        before: Visit | None = None
        for label in samples:
            if visit := visits.get(label):
                hits = visit.watcher.hits(visit)
                if hits and label == OUTPUT and before and _repeats(visit, before):
                    events = {} if before.unusual else visit.sample.profile.events
                    hits = [hit for hit in hits if hit[0] in events and events[hit[0]].is_own_check()]
                for key, value in hits:
                    if alarm := self._weigh(label, visit, key, value, selecting):
                        alarms.append((label, alarm))
            before = visit
        for label, alarm in sorted(alarms, key=lambda pair: _bluntness(pair[1])):
            self._file(label, alarm, visits)
        live = [*followed, *self.episodes]
        if not any(visit.sample.sequence in one.recent[-1:] for visit in [*visits.values()][:1] for one in live):
            for label, visit in visits.items():
                paused = any(label in one.parts and visit.scope in one.parts[label].scopes for one in live)
                visit.watcher.learn(visit, paused=paused)
        return visits

    def accept(self, label: str, number: int, tenants: Collection[str] | None = None) -> bool:
        """Relearn what an episode is about, for the agent or for some tenants. Returns whether that ends it."""
        episode = next(one for one in self.episodes if (one.label, one.number) == (label, number))
        for step, part in episode.parts.items():
            if watcher := self._watcher(step, False):
                watcher.relearn([*part.recoveries, *part.implied], tenants)
        if tenants is not None and (episode.more_tenants or episode.tenants.keys() - set(tenants)):
            episode.excuse(tenants)
            self.touched[label, number] = episode
            return False
        self.episodes.remove(episode)
        return True

    def _follow(self, episode: LiveEpisode, visits: Visits) -> bool:
        selected = episode.follow(visits)
        self.touched[episode.label, episode.number] = episode
        if episode.last is not None:
            self.episodes.remove(episode)
        return selected

    def _weigh(self, label: str, visit: Visit, key: str, value: int, selecting: list[LiveEpisode]) -> Alarm | None:
        known = False
        if self.episodes:
            family = family_of(key)
            parts = [one.parts[label] for one in self.episodes if label in one.parts]
            implied = any(label in one.parts and family in one.parts[label].implied for one in selecting)
            if implied or any(part.covers(visit.scope, family) for part in parts):
                visit.unusual = True
                return None
            known = any(part.is_about(family, visit.watcher.shared.tick) for part in parts)
        return visit.watcher.weigh(visit, key, value, known=known, inputs=self._inputs)

    def _file(self, label: str, alarm: Alarm, visits: Visits) -> None:
        """Give an alarm to the episode that has its condition, or to the one that has its items, or to a new one."""
        visit, family = visits[label], family_of(alarm.key)
        for episode in self.episodes:
            part = episode.parts.get(label)
            if part and all(part.covers(scope, family) for scope in alarm.scopes):
                return  # an alarm from the same item has just brought it in
            if part and part.is_about(family, visit.watcher.shared.tick):
                return episode.select_by(label, visit, alarm)
        for episode in self.episodes:
            if _is_part_of(alarm, episode):
                return _add(episode, label, visit, alarm)
        for episode in self.episodes:
            if label in episode.parts and family in episode.parts[label].implied:
                return episode.select_by(label, visit, alarm)  # it has gone on to hold where nothing else does
        return self._open(label, alarm, visits)

    def _open(self, label: str, alarm: Alarm, visits: Visits) -> None:
        """Other conditions may hold for the same items. The first step names the episode, and the sharpest selects."""
        signs = []
        for step, visit in visits.items():
            for sign in visit.watcher.signs(visit, alarm.onset):
                theirs = {hit.sequence for hit in sign.onset.hits}
                if (step, family_of(sign.key)) != (label, family_of(alarm.key)) and _explains(theirs, alarm.onset):
                    signs.append((step, sign))
        order = {step: at for at, step in enumerate(visits)}
        first = min([label, *(step for step, _ in signs)], key=order.__getitem__)
        ranked = sorted([(label, alarm), *signs], key=lambda pair: (_bluntness(pair[1]), order[pair[0]]))
        watcher = visits[first].watcher
        watcher.opened += 1
        (step, sharpest), *others = ranked
        detected = visits[label].sample.sequence
        episode = LiveEpisode(first, watcher.opened, sharpest.onset.sequence, detected, alarm.onset.changes)
        episode.select_by(step, visits[step], sharpest)
        for step, sign in others:
            _add(episode, step, visits[step], sign)
        self.episodes.append(episode)
        self.touched[episode.label, episode.number] = episode


def _repeats(output: Visit, before: Visit) -> bool:
    """Whether `output` is the return value of a step that is watched, or its exception on the way out."""
    step, raised = output.sample.steps[-1], before.sample.steps[-1].error_type
    return bool(before.baseline.rates or before.baseline.accepted) and (step.echo or "" != raised == step.error_type)


def _bluntness(alarm: Alarm) -> tuple[bool, bool]:
    """Lowest for a condition that says what is wrong, and that no normal item meets."""
    return not is_exact(alarm.key), any(hit.rate for hit in alarm.onset.hits)


def _add(episode: LiveEpisode, label: str, visit: Visit, alarm: Alarm) -> None:
    """A blank answer is short as well. To select by that would take in every answer that is merely brief."""
    part, family = episode.parts.get(label), family_of(alarm.key)
    if part and all(part.covers(scope, family) for scope in alarm.scopes):
        return
    (episode.imply if any(_bluntness(alarm)) else episode.select_by)(label, visit, alarm)


def _explains(items: Collection[int], onset: Onset) -> bool:
    """Whether these items are half of an onset's hits, and nothing much is left without them."""
    rest = [hit for hit in onset.hits if hit.sequence not in items]
    return 2 * len(rest) <= len(onset.hits) and onset.evidence_of(rest) < RESTLESS


def _is_part_of(alarm: Alarm, episode: LiveEpisode) -> bool:
    """Whether an alarm is about much the same items as an episode, and is not a later fault among them."""
    theirs = set(episode.recent)
    since = episode.recent[0] if len(theirs) == RECENT else 0
    hits = [hit for hit in alarm.onset.hits if hit.sequence >= since]
    if not (shared := sum(hit.sequence in theirs for hit in hits)):
        return False
    later = sum(sequence >= alarm.onset.sequence for sequence in theirs)
    if is_exact(alarm.key) and (len(theirs) - later) * shared / later > _LATER:
        return False
    rest = [hit for hit in hits if hit.sequence not in theirs]
    return (
        2 * shared >= len(hits)
        or (3 * shared >= len(hits) and shared >= 0.8 * later)
        or (not is_exact(alarm.key) and alarm.onset.evidence_of(rest) < RESTLESS)
    )
