"""All that could be proposed for an example: its conditions, and then its phrases and values. Each has its group."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

from papayya.core.conditions import Condition, Example, ItemCondition, MarkCondition, kinds, outcomes_of
from papayya.core.expressions.terms import CONTAINS, Meets, Subject, Value
from papayya.core.expressions.tree import Expression, Not, holds
from papayya.core.facts import Facts
from papayya.core.record import OUTPUT
from papayya.core.text import counted
from papayya.ledger.models import Item, ShapePath
from papayya.ledger.search.queries import Scope, filters
from recovery.drift.thresholds import thresholds_for
from recovery.models import Probe
from recovery.probes.counts import Place, count_by_label, count_items
from recovery.probes.peers import Peers
from recovery.probes.phrases import Content
from recovery.probes.proposals import NEARLY_ALL, Refusal, fields_of, thresholds_of
from recovery.probes.ranking import NEARLY_THE_SAME, Ranker, overlap

MOST_STEPS = 50
_MOST_CONTENT = 6
_MOST_SCORED = 1_500
_STATED = 12  # bits: a condition names what is wrong, where a phrase only marks a group


@dataclass
class Candidate:
    label: str
    expression: Expression
    group: int  # of the peers
    score: float = 0
    counts: Counter[Place] = field(default_factory=Counter)

    @property
    def condition(self) -> Condition | None:
        return self.expression.condition if isinstance(self.expression, Meets) else None


class Candidates:
    """`found` holds for every item of `like`, and for none of `unlike`."""

    def __init__(self, scope: Probe, like: list[Item], unlike: list[Item], *, shape_only: bool = False) -> None:
        self.notes: list[str] = []
        self.refusals: list[Refusal] = []
        self.ran: dict[str, Counter[Place]] = {}  # by label, the items that have such a step
        self.peers = peers = Peers(scope, like + unlike, sampled=not shape_only)
        self._scope, self._example = scope, like[0]
        self._like, self._unlike = peers.among(like), peers.among(unlike)
        self.found = self._conditions()
        self.unsearchable = Counter[Place]()
        if shape_only:
            return
        label = self._answering_step()
        peers.read_answers(label)
        named = [(Subject(item.record.load()), item in like) for item in like + unlike]
        content = Content(named[0][0], peers[self._example], label, peers)
        ranker = Ranker(peers, peers[self._example], content.features)
        for each in self.found:
            each.score = ranker.score(each.group, stated=_STATED)
        phrases = self._best(content.found, label, ranker)
        self.found += [each for each in phrases if all(holds(each.expression, item) is same for item, same in named)]
        self.unsearchable = self._count_the_rest()

    def _fits(self, group: int) -> bool:
        return group & self._like == self._like and not group & self._unlike

    def _conditions(self) -> list[Candidate]:
        scope, own = self._scope, self.peers[self._example]
        steps, outcomes = self._steps()
        crossed: dict[str, list[Condition]] = {label: [] for label in outcomes}
        for label, facts in steps.items():
            baseline = thresholds_for(scope.agent, label, None if scope.all_tenants else scope.tenant)
            crossed[label], refusals = thresholds_of(facts, baseline)
            self.refusals += refusals
        counts = count_by_label(scope, {OUTPUT: []} | {label: outcomes[label] + crossed[label] for label in crossed})
        self.ran = {label: counter.count() for label, counter in counts.items()}
        others, found = [peer.facts for peer in self.peers.items if peer is not own], []
        for label, conditions in outcomes.items():
            known = ShapePath.objects.filter(shape__agent=scope.agent, shape__label=label).values_list(
                "path", flat=True
            )
            fields, left_out = fields_of(steps[label], known.distinct(), counts[label]) if label in steps else ([], 0)
            if left_out:
                self.notes.append(
                    f'The "{label}" step has no value for {counted(left_out, "more key")}, '
                    "which are not listed because other items fill them less often."
                )
            compared = Example(steps.get(label, ()), peers=others)
            unusual = [each for kind in kinds(MarkCondition) for each in kind.propose(compared)]
            for condition in dict.fromkeys((*conditions, *fields, *crossed[label], *unusual)):
                found.append(Candidate(label, Meets(label, condition), 0, counts=counts[label].count(condition)))
        for kind in kinds(ItemCondition):
            found += [
                Candidate(OUTPUT, Meets(OUTPUT, c), 0) for c in kind.propose(Example((), item=own.facts, peers=others))
            ]
        for each in found:
            assert each.condition
            each.group = self.peers.meeting(each.label, each.condition)
        return [each for each in found if self._fits(each.group)]

    def _steps(self) -> tuple[dict[str, list[Facts]], dict[str, list[Condition]]]:
        """The example's facts and outcome conditions, by label. A step that echoes another adds only new conditions."""
        steps: dict[str, list[Facts]] = {}
        outcomes: dict[str, list[Condition]] = {}
        before: list[Condition] = []
        for step in self._example.steps.prefetch_related("shape__layout").order_by("position"):
            facts = step.shape.facts(step.size, step.count, step.variants)
            if not facts.echo:
                steps.setdefault(facts.label, []).append(facts)
                before = []
            said = outcomes.setdefault(facts.label, [])
            said += [condition for condition in outcomes_of(facts) if condition not in said + before]
            before = outcomes_of(facts)
        labels = [label for label in outcomes if label in steps or outcomes[label]]
        kept = set(sorted(labels, key=lambda label: bool(outcomes[label]))[-MOST_STEPS:])
        if len(labels) > MOST_STEPS:
            self.notes.append(
                f"Searched {MOST_STEPS} of the example's {len(labels):,} steps: those not ok first, then the latest."
            )
        return {k: v for k, v in steps.items() if k in kept}, {k: v for k, v in outcomes.items() if k in kept}

    def _answering_step(self) -> str:
        """The output, unless the agent raised or its return value was not captured."""
        answered = self._example.steps.exclude(size=None).order_by("position").values_list("shape__label", flat=True)
        return answered.last() or OUTPUT

    def _best(self, found: dict[Expression, int], label: str, ranker: Ranker) -> list[Candidate]:
        """One for each group. A group that overlaps a better one counts for less, so that the list is varied."""
        by_group: dict[int, Expression] = {}
        for expression, group in sorted(found.items(), key=lambda pair: _plainness(pair[0])):
            if self._fits(group) and group.bit_count() < NEARLY_ALL * len(self.peers.items):
                by_group.setdefault(group, expression)
        largest = sorted(by_group, key=int.bit_count, reverse=True)[:_MOST_SCORED]
        ways = Counter(found.values())
        waiting = [Candidate(label, by_group[group], group) for group in largest]
        for each in waiting:
            stated = _stated(each.expression, each.group.bit_count() / len(self.peers.items))
            each.score = ranker.score(each.group, stated=stated) * _sharpness(ways[each.group])
        scores = {id(each): each.score for each in waiting}
        chosen: list[Candidate] = []
        taken = [each.group for each in self.found]
        while len(chosen) < _MOST_CONTENT:
            for group in taken:
                waiting = [each for each in waiting if overlap(each.group, group) < NEARLY_THE_SAME]
                for each in waiting:
                    each.score = min(each.score, scores[id(each)] * (1 - 0.9 * _inside(each.group, group)))
            if not waiting:
                break
            chosen.append(max(waiting, key=lambda each: each.score))
            taken = [chosen[-1].group]
        return chosen

    def _count_the_rest(self) -> Counter[Place]:
        """Returns the items whose answers could not be searched."""
        scope = Scope(self._scope.project_id, [self._scope.agent_id])
        rest = [each for each in self.found if not each.condition or isinstance(each.condition, ItemCondition)]
        tests = [filters(each.expression, scope) for each in rest]
        unread = [~found.read for each, found in zip(rest, tests, strict=True) if not each.condition][:1]
        counts = count_items(self._scope, [found.true for found in tests] + unread)
        for each, counter in zip(rest, counts, strict=False):
            each.counts = counter
        self.found = [each for each in self.found if each.condition or each.counts.total() > 1]
        return counts[-1] if unread else Counter()


def _stated(expression: Expression, share: float) -> float:
    """A rare value, opening or odd character is less likely to be shared by chance than a phrase is.

    So is an absence, if nearly all other answers have the marker.
    """
    if isinstance(expression, Not):
        return min(max(-4 * math.log2(3 * share), 0), _STATED)
    is_phrase = isinstance(expression, Value) and expression.operator == CONTAINS and len(expression.operand) > 1
    return 0 if is_phrase else min(-1.5 * math.log2(share), _STATED / 2)


def _sharpness(ways: int) -> float:
    """Many phrases select the very same items if those share a passage. An ordinary word's items are its own."""
    return min(1 + math.log2(ways) / 2, 3)


def _inside(group: int, other: int) -> float:
    return ((group & other).bit_count() / group.bit_count()) ** 2


def _plainness(expression: Expression) -> tuple[bool, bool, bool, int]:
    """Of those that select the same peers: a whole value, an opening, a phrase of a few words, or else an absence."""
    term = expression.term if isinstance(expression, Not) else expression
    assert isinstance(term, Value)
    return bool(term.operator), term.operator == CONTAINS, isinstance(expression, Not), abs(len(str(term.operand)) - 24)
