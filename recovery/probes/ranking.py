"""Which groups of an example's peers look most like one fault, judged on the sample alone.

A fault's items resemble one another, so the example's other words and values are commoner in its group than outside
it. And a fault has a cause, so its group lies on one side of some moment, or came from one version and model.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Sequence

from recovery.probes.peers import Peer, Peers

NEARLY_THE_SAME = 0.85
_MOST_BITS = 12  # of resemblance; beyond it the items are copies, and more copies are no better
_MOST_FEATURES = 80
_CUTS = 12
_LENGTHS = (0.2, 0.4, 0.6, 0.8, 0.92)  # quantiles


class Ranker:
    def __init__(self, peers: Peers, own: Peer, features: Sequence[int]) -> None:
        self._size, self._all = len(peers.items), peers.all
        self._maker = peers.where(peer.maker == own.maker for peer in peers.items)
        # Long answers share every ordinary word, so a feature's usual share is taken among answers of a like length.
        lengths = sorted(len(peer.text) for peer in peers.items)
        edges = [lengths[int(share * self._size)] for share in _LENGTHS]
        bands = [bisect(edges, len(peer.text) - 1) for peer in peers.items]
        self._bands = [peers.where(band == wanted for band in bands) for wanted in set(bands)]
        shared = [bits for bits in features if 1 < bits.bit_count() < 0.9 * self._size]
        self._features = shared[:: len(shared) // _MOST_FEATURES + 1]

    def score(self, group: int, *, stated: float = 0) -> float:
        """`stated` is how much the group's own condition says for it, in bits."""
        size = group.bit_count()
        if size < 2 or size == self._size:
            return stated / 100
        outside = [((group & band).bit_count() / size, band & ~group or self._all & ~group) for band in self._bands]
        resemblance, part = 0.0, size / self._size
        for bits in self._features:
            if (share := ((group & bits).bit_count() - 1) / size) >= 0.5:
                elsewhere = sum(weight * (bits & band).bit_count() / band.bit_count() for weight, band in outside)
                resemblance += share * max(math.log2(share / (part * share + (1 - part) * elsewhere)), 0)
        bits_said = min(resemblance + 0.5, _MOST_BITS) + stated
        return bits_said * size**0.7 * (1 - part) * (1 + 6 * self._cause(group, size))

    def _cause(self, group: int, size: int) -> float:
        """From 0 to 1: how much of the uncertainty about who is in the group a moment or a maker removes."""
        oldest = (group & -group).bit_length() - 1
        starts = {oldest, *(self._size * cut // _CUTS for cut in range(1, _CUTS))}
        whole, best = _entropy(size, self._size), 0.0
        for side in (self._maker, *(self._all >> start << start for start in starts)):
            items, inside = side.bit_count(), (side & group).bit_count()
            gain = whole - _entropy(inside, items) - _entropy(size - inside, self._size - items)
            best = max(best, gain - 4)  # bits that the best of a dozen cuts gains by chance
        return best / whole


def overlap(one: int, other: int) -> float:
    return (one & other).bit_count() / ((one | other).bit_count() or 1)


def _entropy(some: int, of: int) -> float:
    return -sum(part * math.log2(part / of) for part in (some, of - some) if part)
