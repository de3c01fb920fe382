"""Finding a phrase that was rare and is now common, in the agent's latest stored answers. Nothing is kept of them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from papayya.core.expressions.document import TEXT
from papayya.core.phrases import pieces, words
from recovery.drift.detector.cusum import Hit, evidence, upper_bound
from recovery.drift.detector.tracks import Onset

EVERY = 20  # items of a step between two looks
WINDOW = 3 * EVERY
REMEMBERED = 600  # items of the agent
EARLIER = 150  # answers that it takes to call a phrase rare
_HEAD, _TAIL = 600, 200  # the characters of an answer in which a phrase is looked for
_LABEL = 24  # characters; a shorter text is watched as a value
_FEWEST = 6  # answers of the window
_RARE, _COMMON = 0.03, 0.15
_EVIDENCE = 22.0  # twice that of a condition, since thousands of phrases are tried
_TRIED = 12
_YOUNG = 1_000  # items of a step. After that, half of its answers suggest the phrases that are tried on all
_PIECES = 6
_EDGE = 4
_SYMBOL = re.compile(r"[^\w\s.,]")
_UNSPACED = 12  # characters from space to space, on average; such a text is cut into pieces instead
_LONGEST = 40  # characters; a longer word is an id or a blob

Block = tuple[int, ...]  # the sequence numbers of some answers


class Said(NamedTuple):
    """The text of one item's answers at one step."""

    sequence: int
    tenant: str
    text: str


def new_phrases(
    window: Sequence[Said],
    earlier: Sequence[Said],
    explained: Collection[int],
    tick: int,
    counted: dict[Block, Counter[str]],
) -> Iterator[tuple[str, Onset]]:
    """The phrases that have risen among the window's unexplained answers, best first.

    `tick` is that of the window's last answer. `counted` is a cache, which is left holding what the next look needs.
    """
    part = 1 if tick <= _YOUNG else 2
    fresh = [[said for said in block[-EVERY // part :] if said.sequence not in explained] for block in _blocks(window)]
    older = [block[-EVERY // part :] for block in _blocks(earlier[-WINDOW * part :])]
    named = {tuple(said.sequence for said in block): block for block in (*fresh, *older)}
    counts = {name: counted.get(name) or _count(block) for name, block in named.items()}
    counted.clear()
    counted |= counts
    now, before = ([counts[tuple(said.sequence for said in block)] for block in some] for some in (fresh, older))
    rising = _rising(now, before, latest=1 + 2 // part, least=2 + 4 // part)
    tried = sorted(rising, key=lambda gram: (-rising[gram], gram))
    found = [(_rise(gram, window, earlier, explained, tick)[0], gram) for gram in tried[:_TRIED]]
    for strength, phrase in sorted(found, reverse=True):
        if strength >= _EVIDENCE:
            longer = _extended(phrase, [said.text for said in window if phrase in said.text])
            if onset := _rise(longer, window, earlier, explained, tick)[1]:
                yield longer, onset


def comes_in_topics(earlier: Sequence[Said]) -> bool:
    """Whether words have flared up and died away before, as they do when the traffic goes from topic to topic."""
    counts = [_count(block) for block in _blocks(earlier)]
    flaring = {gram for count in counts for gram, times in count.items() if times >= EVERY / 2}
    return any(sum(gram not in count for count in counts) >= len(counts) / 2 for gram in flaring)


def _rising(now: list[Counter[str]], before: list[Counter[str]], *, latest: int, least: int) -> dict[str, int]:
    """Each gram's score, if that is `least` and the latest block has it `latest` times. An earlier use costs four."""
    scores = {gram: times for gram, times in now[0].items() if times >= latest} if now else {}
    for count in now[1:]:
        scores = {gram: score + count.get(gram, 0) for gram, score in scores.items()}
    for count in before:
        scores = {gram: left for gram, score in scores.items() if (left := score - 4 * count.get(gram, 0)) >= least}
    return scores


def _blocks(answers: Sequence[Said]) -> list[Sequence[Said]]:
    """The latest first."""
    return [answers[max(0, end - EVERY) : end] for end in range(len(answers), 0, -EVERY)]


def _count(block: Sequence[Said]) -> Counter[str]:
    return Counter(chain.from_iterable([_grams(said.text) for said in block]))


def _grams(whole: str) -> set[str]:
    """Its words and pairs of words, and how it starts and ends, where a marker may be stuck to a word."""
    found: set[str] = set()
    for text in (whole if len(whole) <= _HEAD + _TAIL else whole[:_HEAD] + TEXT + whole[-_TAIL:]).split(TEXT):
        if len(text) > _LABEL:
            split = text.split()
            if len(text) < _UNSPACED * len(split):
                edges = filter(_SYMBOL.search, (text[:_EDGE], text[-_EDGE:]))
                found.update(split, map(" ".join, pairwise(split)), edges)
            else:
                found.update(pair for pair in map("".join, pairwise(words(text))) if len(pair) <= _LONGEST)
    return found


def _rise(
    phrase: str, window: Sequence[Said], earlier: Sequence[Said], explained: Collection[int], tick: int
) -> tuple[float, Onset | None]:
    """Its tenants are compared with themselves. One with no earlier answers counts once, against everyone."""
    having = [(at, said) for at, said in enumerate(window) if phrase in said.text]
    if len(having) < _FEWEST:
        return 0, None
    tenants = {said.tenant for _, said in having}
    theirs: Sequence[Said] = [said for said in earlier if said.tenant in tenants]
    new = tenants - {said.tenant for said in theirs}
    theirs = earlier if len(new) >= _FEWEST else theirs
    times = len([said for said in theirs if phrase in said.text])
    if not theirs or times > _RARE * len(theirs):
        return 0, None
    rate, bound = round(times / len(theirs), 6), round(upper_bound(times, len(theirs)), 6)
    counted = list(
        {s.tenant if s.tenant in new else at: at for at, s in having if s.sequence not in explained}.values()
    )
    others = [at for at, said in enumerate(window) if said.tenant in tenants and phrase not in said.text]
    others = others if len(tenants) < 3 else [at for at, said in enumerate(window) if phrase not in said.text]
    rises = [(sum(at >= start for at in counted), sum(at >= start for at in others)) for start in counted]
    strength = max((evidence(n, n + rest, bound) for n, rest in rises if n >= _COMMON * (n + rest)), default=0)
    first = tick - len(window) + 1
    hits = [Hit(first + at, said.sequence, said.tenant, 0, rate, bound) for at, said in having]
    return strength, Onset(hits, tick - hits[0].tick + 1, [])


def _extended(phrase: str, texts: list[str]) -> str:
    """With the words around it that all of those texts have too, so that it reads as a phrase."""
    text = next(part for part in texts[0].split(TEXT) if phrase in part)
    start = text.index(phrase)
    end, spans = start + len(phrase), pieces(text)
    room = _PIECES - len(words(phrase))
    for _, stop in [span for span in spans if span[1] > end][:room]:
        if all(text[start:stop] in other for other in texts):
            end, room = stop, room - 1
    for begin, _ in [span for span in spans if span[0] < start][::-1][: max(0, room)]:
        if all(text[begin:end] in other for other in texts):
            start = begin
    return text[start:end]
