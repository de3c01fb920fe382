"""Telling a block of like traffic from a change. Real items come in runs on one topic, and their answers are alike."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from recovery.drift.detector.cusum import RESTLESS, Hit
from recovery.drift.detector.samples import MEASURES, UNMEASURED
from recovery.drift.detector.tracks import Onset

_TOPICS = 2  # a change that outlasts this many topics is a change
_LONGEST = 150  # hits; so is one whose new inputs are here to stay
_SHARED_WORDS = 3
_UNCOMMON = 0.3  # of the earlier inputs
_GAP = 5  # items between two hits of one topic
_BATCH = 25
_BLOCKY = 3.0
_FAR = 4  # times past the threshold, which no topic explains


class Inputs(Protocol):
    """The words of items' inputs, by sequence number. They are asked for only when an alarm is about to be raised."""

    def of(self, sequences: Sequence[int]) -> list[frozenset[str]]: ...

    def before(self, sequence: int) -> list[frozenset[str]]: ...


def is_topical(onset: Onset, inputs: Inputs) -> bool:
    """Whether the evidence comes down to one or two runs of items whose inputs share words that others lack."""
    earlier = inputs.before(onset.sequence)
    counted = Counter(word for words in earlier for word in words)
    common = {word for word, count in counted.items() if count > _UNCOMMON * len(earlier)}
    runs: list[list[Hit]] = []
    shared: frozenset[str] = frozenset()
    for hit, words in zip(onset.hits, inputs.of([hit.sequence for hit in onset.hits]), strict=True):
        shared &= words
        if len(shared) >= _SHARED_WORDS and hit.tick - runs[-1][-1].tick <= _GAP:
            runs[-1].append(hit)
        else:
            shared = words - common
            runs.append([hit])
    topics = sorted((run for run in runs if 2 <= len(run) < _LONGEST), key=len)[-_TOPICS:]
    rest = [hit for run in runs if run not in topics for hit in run]
    return bool(earlier and topics) and onset.evidence_of(rest) < RESTLESS


def is_usual_swing(onset: Onset, measure: str, threshold: int, history: list[int]) -> bool:
    """Whether the baseline's own values came in blocks, and this move has so far lasted no longer than a block may."""
    middle = statistics.median(hit.value for hit in onset.hits)
    if middle > threshold * _FAR if MEASURES[measure].ceiling else middle * _FAR < threshold:
        return False
    values = [value for value in history if value != UNMEASURED]
    median = statistics.median(values)
    clumping = clumping_of([value > median for value in values])
    return clumping >= _BLOCKY and onset.items < 5 * clumping


def clumping_of(bits: Sequence[bool]) -> float:
    """The variance of batches' sums over what independent draws would give: about 1 for those, and 25 at most."""
    share = sum(bits) / len(bits)
    sums = [sum(bits[start : start + _BATCH]) for start in range(0, len(bits) - _BATCH + 1, _BATCH)]
    return statistics.pvariance(sums) / (_BATCH * share * (1 - share)) if sums and 0 < share < 1 else 0.0
