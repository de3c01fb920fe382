"""The phrases and values of an example that some of its peers share, and those that it alone lacks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

from papayya.core.expressions import terms
from papayya.core.expressions.document import TEXT, VALUE, fold
from papayya.core.expressions.terms import Subject, Value
from papayya.core.expressions.tree import Expression, Not
from papayya.core.phrases import pieces, words
from recovery.probes.peers import Peer, Peers

_MOST_PIECES = 8  # in a phrase
_MOST_STARTS = 300
_LONGEST_VALUE = 200
_MOST_VALUES = 60
_MOST_CHARACTERS = 10
_MOST_OPENINGS = 3  # those of the longest texts
_USUAL = 0.5  # the share of peers that have a phrase, for its absence to be worth proposing

Found = dict[Expression, int]  # each with the peers that meet it


class Content:
    """`features` are the example's own words and values, by which a group is seen to resemble it."""

    def __init__(self, example: Subject, own: Peer, label: str, peers: Peers) -> None:
        self._label, self._peers, self._own = label, peers, own
        nodes = example.nodes(terms.ANSWER, label)[0]
        # A phrase that the input supplied marks a topic, and not a fault.
        self._given = fold(" ".join(value for _, value in example.nodes(terms.INPUT, "")[0] if type(value) is str))
        self._bits = {peer.pk: 1 << at for at, peer in enumerate(peers.items)}
        self._holders: dict[str, list[Peer]] = {}
        values = dict(self._values(nodes[:_MOST_VALUES]))
        self.found: Found = values | dict(self._openings()) | dict(self._phrases()) | dict(self._absences())
        characters = dict(self._characters())
        self.found.update(characters.items())
        own_words = [word for word in self._holders if word not in self._given]
        self.features = [self._set(self._holders[word]) for word in own_words] + list(values.values())
        self.features += [bits for term, bits in characters.items() if term.operand not in self._holders]

    def _term(self, operator: str, operand: object, path: terms.Path = ()) -> Value:
        return Value(terms.ANSWER, self._label, path, operator, operand)

    def _set(self, members: list[Peer]) -> int:
        return sum([self._bits[peer.pk] for peer in members])

    def _values(self, nodes: list[tuple[str, object]]) -> Iterator[tuple[Expression, int]]:
        for path, value in nodes:
            if type(value) is str and (not value.strip() or TEXT in value or len(value) > _LONGEST_VALUE):
                continue
            if value is None or type(value) is list or (type(value) is str and fold(value) in self._given and path):
                continue
            operand = Decimal(str(value)) if type(value) in (int, float) else value
            tests = [self._term(terms.EQUALS, operand, terms.path_from(path))]
            if type(operand) is Decimal and (not operand.is_finite() or len(str(operand)) > 40):
                continue
            if type(operand) is Decimal and operand < 0:
                tests.append(self._term("<", Decimal(0), terms.path_from(path)))
            for test in tests:
                search = re.compile(test.pattern).search
                yield test, self._peers.where(search(peer.lines) for peer in self._peers.items)

    def _openings(self) -> Iterator[tuple[Expression, int]]:
        for text in sorted(self._own.text.split(VALUE), key=len)[-_MOST_OPENINGS:]:
            text, members = text.partition(TEXT)[0].lstrip(" \t\r\n"), self._peers.items
            for count, (_, end) in enumerate(pieces(text[:200])[:_MOST_PIECES], 1):
                # With the space after it, "No" does not also select "Nobody".
                test = self._term(terms.STARTS, text[: end + (count == 1 and text[end : end + 1] == " ")])
                search = re.compile(test.opening).search
                members = [peer for peer in members if search(peer.text)]
                if len(members) > 1 or count == 4:  # one that no peer shares may still be shared outside the sample
                    yield test, self._set(members)

    def _phrases(self) -> Iterator[tuple[Expression, int]]:
        text = self._own.text
        places = pieces(text)
        starts = range(len(places))
        for first in (
            starts if len(starts) <= _MOST_STARTS else (*starts[: _MOST_STARTS // 2], *starts[-_MOST_STARTS // 2 :])
        ):
            start, end = places[first]
            word = text[start:end]
            if word not in self._holders:
                self._holders[word] = [peer for peer in self._peers.items if word in peer.text]
            members = self._holders[word]
            for _, end in places[first : first + _MOST_PIECES]:
                phrase = text[start:end]
                if VALUE in phrase or TEXT in phrase or len(members) < 2:
                    break
                members = [peer for peer in members if phrase in peer.text]
                if len(members) > 1 and phrase not in self._given and len(phrase.encode()) > 1 + phrase.isalnum():
                    yield self._term(terms.CONTAINS, phrase), self._set(members)

    def _characters(self) -> Iterator[tuple[Value, int]]:
        """A wrong encoding leaves the same odd character inside any word."""
        odd = [sign for sign in dict.fromkeys(self._own.text) if not sign.isascii() and sign not in self._given]
        for sign in odd[:_MOST_CHARACTERS]:
            yield self._term(terms.CONTAINS, sign), self._peers.where(sign in peer.text for peer in self._peers.items)

    def _absences(self) -> Iterator[tuple[Expression, int]]:
        read = [peer for peer in self._peers.items if peer.text.strip(VALUE).strip()]
        some = read[:: len(read) // 200 + 1]
        usual = Counter(phrase for peer in some for phrase in _short_phrases(peer.text))
        lacking = [p for p, count in usual.most_common(300) if count >= _USUAL * len(some) and p not in self._own.text]
        for phrase in lacking[:20] if self._own.text.strip(VALUE).strip() else ():
            bits = self._peers.where(peer.lines and phrase not in peer.text for peer in self._peers.items)
            yield Not(self._term(terms.CONTAINS, phrase)), bits


def _short_phrases(text: str) -> set[str]:
    """Of one piece or two, from the two ends of a text, where its markers are."""
    found: set[str] = set()
    for part in (text[:120], text[-120:]):
        places = pieces(part)
        found.update(words(part), (part[one[0] : two[1]] for one, two in pairwise(places)))
    return {phrase for phrase in found if VALUE not in phrase and TEXT not in phrase}
