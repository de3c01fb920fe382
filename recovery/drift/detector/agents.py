"""Watching one agent. A fault raises alarms for many conditions and steps, which are gathered into one episode."""

from __future__ import annotations

import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from papayya.core.expressions.terms import ANSWER, CONTAINS, Value
from papayya.core.record import OUTPUT
from recovery.drift.detector import bursts, keys, phrases
from recovery.drift.detector.cusum import RESTLESS
from recovery.drift.detector.keys import family_of, is_exact, kind_of, path_of
from recovery.drift.detector.ledger import Ledger
from recovery.drift.detector.live_episodes import RECENT, LiveEpisode
from recovery.drift.detector.samples import Sample
from recovery.drift.detector.tracks import Onset
from recovery.drift.detector.watchers import Alarm, Visit, Watcher

_LATER = 10  # of an episode's items that a condition should have held for, had it begun with the episode
_SPANS = 10

Visits = Mapping[str, Visit]


@dataclass
class Detector:
    episodes: list[LiveEpisode] = field(default_factory=list)  # the live ones
    closed: list[list[int]] = field(default_factory=list)  # the first and last sequence numbers of the latest
    accepted: list[list[int]] = field(default_factory=list)

    # Not saved. `_watcher` is told whether the step declares fields, and gives None for a label past the limit.
    _watcher: Callable[[str, bool], Watcher | None] = lambda label, declares: None
    _ledger: Ledger = field(default_factory=Ledger)
    _counted: dict[str, dict[phrases.Block, Counter[str]]] = field(default_factory=dict)  # by label
    _touched: dict[tuple[str, int], LiveEpisode] = field(default_factory=dict)

    @classmethod
    def load(cls, saved: dict[str, Any], watcher: Callable[[str, bool], Watcher | None], ledger: Ledger) -> Detector:
        episodes = [LiveEpisode.load(episode) for episode in saved.get("episodes", ())]
        return cls(episodes, saved.get("closed", []), saved.get("accepted", []), watcher, ledger)

    @property
    def changed(self) -> list[LiveEpisode]:
        """The episodes that may differ from when it was loaded, closed ones too."""
        return list(self._touched.values())

    def observe(self, samples: Mapping[str, Sample]) -> Visits:
        """Judge one item, given its samples by label in the order in which the steps ran."""
        visits = {
            label: watcher.visit(label, sample)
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
                    hits = [hit for hit in hits if _is_news(hit[0], before)]
                alarms += [(visit, alarm) for hit in hits if (alarm := self._weigh(visit, *hit, selecting))]
            before = visit
        for visit, alarm in sorted(alarms, key=lambda pair: _bluntness(pair[1])):
            self._file(visit, alarm, visits)
        for visit in visits.values():
            if not visit.watcher.shared.tick % phrases.EVERY and visit.baseline.rates and not _is_echo(visit):
                self._read_phrases(visit, visits)
        live = [*followed, *self.episodes]
        for label, visit in visits.items():
            if not any(visit.sample.sequence in one.recent[-1:] for one in live):
                paused = any(label in one.parts and visit.scope in one.parts[label].scopes for one in live)
                visit.watcher.learn(visit, paused=paused)
        return visits

    def find(self, label: str, number: int) -> LiveEpisode:
        episode = next(one for one in self.episodes if (one.label, one.number) == (label, number))
        self._touched[label, number] = episode
        return episode

    def accept(self, episode: LiveEpisode, through: int, tenants: Collection[str] | None = None) -> bool:
        """Relearn what an episode is about, for the agent or for some tenants. Returns whether that ends it."""
        for label, part in episode.parts.items():
            if watcher := self._watcher(label, False):
                watcher.relearn([*part.recoveries, *part.implied], tenants)
        if tenants is not None and (episode.more_tenants or episode.tenants.keys() - set(tenants)):
            episode.excuse(tenants)
            return False
        self.episodes.remove(episode)
        self.accepted = [*self.accepted[1 - _SPANS :], [episode.first, through]]
        return True

    def close(self, episode: LiveEpisode, last: int) -> None:
        episode.last = last
        self.episodes.remove(episode)
        self.closed = [*self.closed[1 - _SPANS :], [episode.first, last]]

    def _follow(self, episode: LiveEpisode, visits: Visits) -> bool:
        selected = episode.follow(visits)
        self._touched[episode.label, episode.number] = episode
        if episode.last is not None:
            self.close(episode, episode.last)
        return selected

    def _weigh(self, visit: Visit, key: str, value: int, selecting: list[LiveEpisode]) -> Alarm | None:
        known = False
        if self.episodes:
            label, family = visit.label, family_of(key)
            parts = [one.parts[label] for one in self.episodes if label in one.parts]
            implied = any(label in one.parts and family in one.parts[label].implied for one in selecting)
            if implied or any(part.covers(visit.scope, family) for part in parts):
                visit.unusual = True
                return None
            known = any(part.is_about(family, visit.watcher.shared.tick) for part in parts)
        return visit.watcher.weigh(visit, key, value, known=known, ledger=self._ledger)

    def _read_phrases(self, visit: Visit, visits: Visits) -> None:
        """Compare the step's latest answers with those before them, or before the episodes that are open."""
        said, watcher = self._ledger.said(visit.label), visit.watcher
        if said and self.closed and self.closed[-1][1] >= said[0].sequence:
            said = [one for one in said if not _within(one.sequence, self.closed)]
        cut = max(phrases.EARLIER, len(said) - phrases.WINDOW)
        window, earlier = said[cut:], said[:cut]
        onset_of_all = min((one.first for one in self.episodes), default=visit.sample.sequence)
        if (before := bisect_left(earlier, (onset_of_all,))) >= phrases.EARLIER:
            earlier = earlier[:before]
        accepted = [one.text for one in said if _within(one.sequence, self.accepted)] if self.accepted else []
        explained = {sequence for one in self.episodes if not one.is_vague for sequence in one.recent}
        counted = self._counted.setdefault(visit.label, {})
        for phrase, rise in phrases.new_phrases(window, earlier, explained, watcher.shared.tick, counted):
            onset, quote = watcher.shared.onset_of(rise.hits), str(Value(ANSWER, visit.label, (), CONTAINS, phrase))
            scopes = list(dict.fromkeys(watcher.scope_of(hit.tenant) for hit in onset.hits))
            alarm = Alarm(f"{keys.PHRASE}:{zlib.crc32(phrase.encode()) & 0xFFFF:04x}", onset, scopes, quote)
            if any(phrase in text for text in accepted):
                continue
            if bursts.is_from_the_input(phrase, onset, self._ledger, before=bursts.well_before(earlier)):
                continue
            for episode in self.episodes:
                if _is_part_of(alarm, episode):
                    is_sharper = episode.is_vague and episode.is_explained_by(alarm)
                    return (episode.sharpen if is_sharper else episode.select_by)(visit, alarm)
            if onset.changes or not bursts.is_passing_phrase(phrase, onset, earlier, self._ledger):
                return self._open(visit, alarm, visits)
        return None

    def _file(self, visit: Visit, alarm: Alarm, visits: Visits) -> None:
        """Give an alarm to the episode that has its condition, or to the one that has its items, or to a new one."""
        family = family_of(alarm.key)
        parts = [(one, one.parts[visit.label]) for one in self.episodes if visit.label in one.parts]
        for episode, part in parts:
            if all(part.covers(scope, family) for scope in alarm.scopes):
                return None  # an alarm from the same item has just brought it in
            if part.is_about(family, visit.watcher.shared.tick):
                return episode.select_by(visit, self._quoted(visit, alarm))
        for episode in self.episodes:
            if _is_part_of(alarm, episode):
                return self._add(episode, visit, alarm)
        for episode, part in parts:
            # It has gone on to hold where nothing else does.
            if family in part.implied and not _is_of_sizes_beside_a_trait(alarm, episode):
                return episode.select_by(visit, self._quoted(visit, alarm))
        return self._open(visit, alarm, visits)

    def _open(self, raised_at: Visit, alarm: Alarm, visits: Visits) -> None:
        """Other conditions may hold for the same items. The first step names the episode, and the sharpest selects."""
        signs = [(raised_at, alarm)]
        for visit in visits.values():
            for sign in visit.watcher.signs(visit, alarm.onset):
                is_another = visit is not raised_at or family_of(sign.key) != family_of(alarm.key)
                if is_another and _explains({hit.sequence for hit in sign.onset.hits}, alarm.onset):
                    signs.append((visit, sign))
        order = _order_of(visits)
        first = min((_step_of(visit, sign) for visit, sign in signs), key=order.index)
        signs.sort(key=lambda pair: (_bluntness(pair[1]), order.index(_step_of(*pair))))
        watcher = self._watcher(first, False)
        first, watcher = (first, watcher) if watcher else (raised_at.label, raised_at.watcher)
        detected = raised_at.sample.sequence
        episode = LiveEpisode(first, watcher.opened + 1, detected, detected, alarm.onset.changes)
        for visit, sign in signs:
            if episode.families:
                self._add(episode, visit, sign)
            else:
                episode.select_by(visit, self._quoted(visit, sign))
        if episode.families:
            watcher.opened += 1
            self.episodes.append(episode)
            self._touched[episode.label, episode.number] = episode

    def _add(self, episode: LiveEpisode, visit: Visit, alarm: Alarm) -> None:
        """A blank answer is short as well. To select by that would take in every answer that is merely brief."""
        part, family = episode.parts.get(visit.label), family_of(alarm.key)
        if part and all(part.covers(scope, family) for scope in alarm.scopes):
            return
        is_wider = family in keys.MEASURES and not any(map(is_exact, episode.families))
        if family not in keys.MEASURES and episode.is_vague and episode.is_explained_by(alarm):
            episode.sharpen(visit, self._quoted(visit, alarm))
        elif (is_exact(family) or is_wider) and not any(hit.rate for hit in alarm.onset.hits):
            episode.select_by(visit, alarm)
        else:
            episode.imply(visit, alarm)

    def _quoted(self, visit: Visit, alarm: Alarm) -> Alarm:
        if kind_of(alarm.key) != keys.VALUE:
            return alarm
        sequence, bucket = alarm.onset.hits[-1].sequence, alarm.key.split(":")[1]
        return alarm._replace(quote=str(self._ledger.value(sequence, visit.label, path_of(alarm.key), bucket) or ""))


def _is_echo(visit: Visit) -> bool:
    return visit.label == OUTPUT and visit.sample.steps[-1].echo


def _repeats(output: Visit, before: Visit) -> bool:
    """Whether `output` is the return value of a step that is watched, or its exception on the way out."""
    step, raised = output.sample.steps[-1], before.sample.steps[-1].error_type
    return bool(before.baseline.rates or before.baseline.accepted) and (step.echo or "" != raised == step.error_type)


def _is_news(key: str, before: Visit) -> bool:
    """Of an `output` that repeats the step before, only the agent's own checks and the whole item can say more."""
    return kind_of(key) in keys.OF_AN_ITEM or (is_exact(key) and not before.unusual and keys.parse(key).is_own_check())


def _order_of(visits: Visits) -> list[str]:
    """The labels, with the steps that this item lacks in their usual places."""
    rates = visits[OUTPUT].baseline.rates if OUTPUT in visits else None
    usual = [path_of(key) for key in (rates.limits if rates else ()) if kind_of(key) in (keys.ABSENT_STEP, keys.RUNS)]
    return list(dict.fromkeys([*usual, *visits]))


def _step_of(visit: Visit, alarm: Alarm) -> str:
    is_of_a_step = visit.baseline.rates and alarm.key in visit.baseline.rates.limits
    return path_of(alarm.key) if is_of_a_step and kind_of(alarm.key) in (keys.ABSENT_STEP, keys.RUNS) else visit.label


def _bluntness(alarm: Alarm) -> tuple[bool, bool, int]:
    """Lowest for a condition that says what is wrong, and that no normal item meets."""
    is_vague = kind_of(alarm.key) in keys.MEASURES and any(hit.rate for hit in alarm.onset.hits)
    rank = keys.rank_of(alarm.key) or any(hit.rate for hit in alarm.onset.hits)
    return not is_exact(alarm.key), is_vague, rank


def _within(sequence: int, spans: Iterable[list[int]]) -> bool:
    return any(first <= sequence <= last for first, last in spans)


def _explains(items: Collection[int], onset: Onset) -> bool:
    """Whether these items are half of an onset's hits, and nothing much is left without them."""
    rest = [hit for hit in onset.hits if hit.sequence not in items]
    return 2 * len(rest) <= len(onset.hits) and onset.evidence_of(rest) < RESTLESS


def _is_of_sizes_beside_a_trait(alarm: Alarm, episode: LiveEpisode) -> bool:
    """A new model may loop in some answers and be longer in all. The cohort of the loops must not take in the rest."""
    return family_of(alarm.key) in keys.MEASURES and any(map(keys.is_a_whole_fault, episode.families))


def _is_part_of(alarm: Alarm, episode: LiveEpisode) -> bool:
    """Whether an alarm is about much the same items as an episode, and is not a later fault among them."""
    theirs = set(episode.recent)
    since = episode.recent[0] if len(theirs) == RECENT else 0
    hits = [hit for hit in alarm.onset.hits if hit.sequence >= since]
    if not (shared := sum(hit.sequence in theirs for hit in hits)):
        return False
    later = sum(sequence >= alarm.onset.sequence for sequence in theirs)
    is_new = keys.rank_of(alarm.key) < keys.rank_of(keys.RUNS) and not any(hit.rate for hit in hits)
    if is_new and (len(theirs) - later) * shared / later > _LATER:
        return False
    rest = [hit for hit in hits if hit.sequence not in theirs]
    if _is_of_sizes_beside_a_trait(alarm, episode):
        return alarm.onset.evidence_of(rest) < RESTLESS
    if keys.is_a_whole_fault(alarm.key) and all(family in keys.MEASURES for family in episode.families):
        return shared >= 0.8 * later or episode.is_explained_by(alarm)
    is_a_wording = all(map(keys.is_a_wording, (alarm.key, *episode.families)))
    return (
        (4 if is_a_wording else 2) * shared >= len(hits)
        or (3 * shared >= len(hits) and shared >= 0.8 * later)
        or (not is_exact(alarm.key) and alarm.onset.evidence_of(rest) < RESTLESS)
    )
