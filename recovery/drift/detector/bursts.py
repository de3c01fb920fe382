"""Telling a block of like traffic from a change. Real items come in runs on one topic, and their answers are alike."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Sequence, Set

from recovery.drift.detector.cusum import RESTLESS, THRESHOLD, Hit
from recovery.drift.detector.keys import MEASURES
from recovery.drift.detector.ledger import Ledger, words_of
from recovery.drift.detector.phrases import WINDOW, Said, comes_in_topics
from recovery.drift.detector.samples import UNMEASURED
from recovery.drift.detector.tracks import Onset

_TOPICS = 2  # a change that outlasts this many topics is a change
LONGEST = 150  # hits; so is one whose new inputs are here to stay
_SHARED_WORDS = 3
_UNCOMMON = 0.3  # of the earlier inputs
_GAP = 5  # items between two hits of one topic
_BATCH = 25
_UNEVEN, _BLOCKY = 2.0, 3.0  # see `clumping_of`
FAR, EXTREME = 4, 10  # times past a threshold: more than earlier blocks explain, and more than any topic does


def is_topical(onset: Onset, ledger: Ledger, before: int | None = None) -> bool:
    """Whether the evidence comes down to one or two runs of items whose inputs share words that others lack.

    Those others are the items before the onset, or before the sequence number `before`.
    """
    earlier = _earlier(onset, ledger, before)
    common = _common(earlier)
    runs: list[list[Hit]] = []
    shared: frozenset[str] = frozenset()
    for hit, words in zip(onset.hits, ledger.inputs([hit.sequence for hit in onset.hits]), strict=True):
        shared &= words
        if len(shared) >= _SHARED_WORDS and hit.tick - runs[-1][-1].tick <= _GAP:
            runs[-1].append(hit)
        else:
            shared = words - common
            runs.append([hit])
    topics = sorted((run for run in runs if 2 <= len(run) < LONGEST), key=len)[-_TOPICS:]
    rest = [hit for run in runs if run not in topics for hit in run]
    return bool(earlier and topics) and onset.evidence_of(rest) < RESTLESS


def is_passing_phrase(phrase: str, onset: Onset, earlier: Sequence[Said], ledger: Ledger) -> bool:
    """Where answers have gone by topic before, a phrase must last, not be in one solid run, and not be the input's."""
    if is_topical(onset, ledger, before=well_before(earlier)):
        return True
    is_brief_or_solid = onset.items < 2 * _BATCH or len(onset.hits) > 0.8 * onset.items
    quoted = [words] if (words := words_of(phrase)) else []
    return (is_brief_or_solid or _any_in_most_inputs(quoted, onset, ledger)) and comes_in_topics(earlier)


def is_from_the_input(text: str, onset: Onset, ledger: Ledger, before: int | None = None) -> bool:
    """Whether a word of a value or a phrase is new in the items' inputs too, as a customer's name would be."""
    new = words_of(text) - _common(_earlier(onset, ledger, before))
    return _any_in_most_inputs([{word} for word in new], onset, ledger)


def well_before(earlier: Sequence[Said]) -> int:
    """A topic may have begun before the answers that are being looked at, so inputs are compared with older ones."""
    return earlier[-WINDOW].sequence


def excess_of(onset: Onset, measure: str, threshold: int) -> float:
    """How many times past the threshold its sizes typically are."""
    middle = statistics.median(hit.value for hit in onset.hits)
    return middle / max(threshold, 1) if MEASURES[measure].ceiling else threshold / max(middle, 1)


def is_usual_swing(onset: Onset, history: list[int]) -> bool:
    """Whether the baseline's own values came in blocks, and this move so far shows no more than a few blocks may."""
    values = [value for value in history if value != UNMEASURED]
    median = statistics.median(values)
    clumping = clumping_of([value > median for value in values])
    is_brief = clumping >= _BLOCKY and onset.items < 5 * clumping
    return is_brief or (clumping >= _UNEVEN and onset.evidence_of(onset.hits) < THRESHOLD * clumping)


def clumping_of(bits: Sequence[bool]) -> float:
    """The variance of batches' sums over what independent draws would give: about 1 for those, and 25 at most."""
    share = sum(bits) / len(bits)
    sums = [sum(bits[start : start + _BATCH]) for start in range(0, len(bits) - _BATCH + 1, _BATCH)]
    return statistics.pvariance(sums) / (_BATCH * share * (1 - share)) if sums and 0 < share < 1 else 0.0


def _any_in_most_inputs(phrases: Sequence[Set[str]], onset: Onset, ledger: Ledger) -> bool:
    inputs = ledger.inputs([hit.sequence for hit in onset.hits]) if phrases else []
    return any(2 * sum(words <= one for one in inputs) > len(inputs) for words in phrases)


def _earlier(onset: Onset, ledger: Ledger, before: int | None = None) -> list[frozenset[str]]:
    tenants = {hit.tenant for hit in onset.hits}
    return ledger.inputs_before(before or onset.sequence, tenants.pop() if len(tenants) == 1 else None)


def _common(inputs: list[frozenset[str]]) -> set[str]:
    counted = Counter(word for words in inputs for word in words)
    return {word for word, count in counted.items() if count > _UNCOMMON * len(inputs)}
