"""Search by example: every condition that is true of one item, each with its cohort's size and a frozen probe."""

from __future__ import annotations

import copy
import math
import uuid
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from papayya.core.conditions import Condition, ItemCondition, MarkCondition
from papayya.core.errors import Refused
from papayya.core.messages import Message, moment, term
from papayya.core.times import iso
from papayya.ledger import audit
from papayya.ledger.models import Item, Sequence
from recovery.cohorts.selection import read_terms, select
from recovery.cohorts.where import unsearchable_note
from recovery.models import Probe
from recovery.probes.candidates import Candidates
from recovery.probes.counts import Place
from recovery.probes.peers import Peers
from recovery.probes.proposals import NEARLY_ALL, Refusal
from recovery.probes.ranking import NEARLY_THE_SAME, overlap
from recovery.standing import untriaged

REACH = timedelta(days=60)
MOST_EXAMPLES = 20


@dataclass
class Proposal:
    probe: Probe  # has the label, and the sentence as `why`
    condition: Condition | None  # a phrase or a value has none
    count: int
    triaged: int  # left out of `count`
    step_items: int  # those in scope that ran the step, counted likewise
    include_triaged: bool
    other_tenants: int  # the items that only the probe's tenant leaves out
    unsearchable: int
    group: int  # of the example's peers
    score: float
    folded_into: Probe | None = None  # a better proposal that selects nearly the same items
    members: list[Item] = field(default_factory=list)

    @property
    def where(self) -> str:
        return str(self.probe.expression)

    @property
    def is_about_content(self) -> bool:
        return self.condition is None or isinstance(self.condition, MarkCondition | ItemCondition)

    def is_nearly(self, other: Proposal) -> bool:
        """With so few items that any two groups could agree by chance, nothing is folded."""
        fewer, more = sorted((self.count, other.count))
        return fewer >= max(NEARLY_THE_SAME * more, 5) and overlap(self.group, other.group) >= NEARLY_THE_SAME

    @property
    def share(self) -> float:
        return self.count / self.step_items if self.step_items else 0.0

    @property
    def nearly_all(self) -> bool:
        """A condition that nearly every item meets describes the step, unless it is a fault in itself."""
        return self.share >= NEARLY_ALL and not (self.condition and self.condition.is_fault)

    @property
    def selection(self) -> dict[str, Any]:
        return {"probe": str(self.probe)} | ({"include_triaged": True} if self.include_triaged else {})

    @property
    def command(self) -> str:
        return f"papayya pull --probe {self.probe}" + " --include-triaged" * self.include_triaged


@dataclass
class Search:
    example: Item
    all_tenants: bool
    since: datetime
    until: datetime
    proposals: list[Proposal] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def search_like(
    example: Item,
    *,
    actor: str,
    also_like: Collection[Item] = (),
    unlike: Collection[Item] = (),
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    all_tenants: bool = False,
    include_triaged: bool = False,
    shape_only: bool = False,
) -> Search:
    """Propose, and save a probe for each proposal. `since` and `until` may be as a person typed them.

    With `shape_only` it reads no answer and samples no other item, so it proposes only what facts decide.
    """
    like = list(dict.fromkeys((example, *also_like)))
    _check(like, unlike)
    all_tenants = all_tenants or len({item.tenant for item in like}) > 1
    search = Search(example, all_tenants, *_window({"since": since, "until": until}))
    scope = Probe(
        project=example.project,
        example=example,
        agent=example.agent,
        tenant=example.tenant,
        all_tenants=all_tenants,
        since=search.since,
        until=search.until,
        sequence=Sequence.objects.get(project=example.project).last,
    )
    search.notes += _why_left_out(search, include_triaged)
    candidates = Candidates(scope, like, list(unlike), shape_only=shape_only)
    search.notes += candidates.notes
    search.refusals = candidates.refusals
    search.proposals = _ranked(_proposals(scope, candidates, include_triaged))
    if not shape_only:
        _fold(search.proposals)
    if unsearchable := max((proposal.unsearchable for proposal in search.proposals), default=0):
        search.notes.append(unsearchable_note(unsearchable))
    with transaction.atomic():
        Probe.objects.bulk_create(proposal.probe for proposal in search.proposals)
        audit.note(example.project, actor, "probe.derive", example.uuid, probes=len(search.proposals))
    if not shape_only:
        _show_members(search, candidates.peers)
    return search


def _check(like: list[Item], unlike: Collection[Item]) -> None:
    if len(like) + len(unlike) > MOST_EXAMPLES:
        raise Refused(f"Give at most {MOST_EXAMPLES} examples.")
    for item in (*like, *unlike):
        if item.sequence is None or item.state != Item.State.FINISHED:
            message = f"{item} is {item.state}, so it has no output to search by. Pick an item that has finished."
            raise Refused(message, code="not_finished", status=409)
        if item.agent_id != like[0].agent_id:
            raise Refused(
                f'{item} is of the agent "{item.agent}", and {like[0]} of "{like[0].agent}". Keep to one agent.'
            )
        if item in like and item in unlike:
            raise Refused(f"{item} is given both as like and as unlike. Leave one out.")


def _window(given: Mapping[str, Any]) -> tuple[datetime, datetime]:
    terms = read_terms(given)
    until = terms.get("until", timezone.now())
    since = terms.get("since", until - REACH)
    if since >= until:
        raise Refused(f"The window is empty: since ({iso(since)}) is in the future.", field="since")
    return since, until


def _why_left_out(search: Search, include_triaged: bool) -> list[str]:
    example = search.example
    notes: list[str] = []
    if example.purged_at:
        notes.append("The example's values were purged, so none of its phrases can be proposed. Try another item.")
    if (
        example.triage
        and not include_triaged
        and not Item.objects.filter(untriaged(example.project), pk=example.pk).exists()
    ):
        said = f"The example is triaged ({example.triage}), so it is not counted. Add "
        notes.append(Message(said, term("include_triaged", True), " to count it."))
    if not search.since <= (at := example.created_at) < search.until:
        wider = term("since", str(at.date())) if at < search.since else term("until", str(at.date() + timedelta(1)))
        notes.append(Message("The example is from ", moment(at), ", outside the window. Add ", wider, " to count it."))
    return notes


def _proposals(scope: Probe, candidates: Candidates, include_triaged: bool) -> list[Proposal]:
    def counted(counts: Counter[Place], in_scope: bool = True) -> int:
        return counts[Place(in_scope, False)] + include_triaged * counts[Place(in_scope, True)]

    sizes = {(each.label, each.condition): counted(each.counts) for each in candidates.found}
    proposals = []
    for each in candidates.found:
        condition, count = each.condition, counted(each.counts)
        if condition and (wider := condition.wider()) and sizes.get((each.label, wider)) == count:
            continue
        probe = copy.copy(scope)
        probe.uuid, probe.label = uuid.uuid4(), each.label
        probe.condition, probe.where = (str(condition), "") if condition else ("", str(each.expression))
        triaged = 0 if include_triaged else each.counts[Place(True, True)]
        step_items, elsewhere = counted(candidates.ran[each.label]), counted(each.counts, False)
        unsearchable = 0 if condition else counted(candidates.unsearchable)
        proposals.append(
            Proposal(
                probe,
                condition,
                count,
                triaged,
                step_items,
                include_triaged,
                elsewhere,
                unsearchable,
                each.group,
                each.score,
            )
        )
    return proposals


def _ranked(proposals: list[Proposal]) -> list[Proposal]:
    """Faults come first, and what nearly every item meets comes last. Conditions on shape keep their own order."""
    best = 0.0
    for proposal in reversed([each for each in proposals if each.condition and not each.is_about_content]):
        if not proposal.nearly_all and not proposal.condition.is_fault:  # type: ignore[union-attr]
            best = proposal.score = max(best, proposal.score)

    def place(one: Proposal) -> tuple[bool, float, float]:
        if one.condition and one.condition.is_fault:
            return False, one.condition.order, 0
        if one.condition and one.condition.is_suspect and not one.nearly_all:
            return False, one.condition.order, -one.score
        return one.nearly_all, math.inf, 0 if one.nearly_all else -one.score

    return sorted(proposals, key=place)


def _fold(ranked: list[Proposal]) -> None:
    for at, proposal in enumerate(ranked):
        leaders = (other for other in ranked[:at] if not other.folded_into)
        proposal.folded_into = next((other.probe for other in leaders if proposal.is_nearly(other)), None)


def _show_members(search: Search, peers: Peers) -> None:
    """Members other than the example, where there are any: the newest, the oldest, and one between."""
    example, chosen = search.example, []
    for proposal in search.proposals:
        keys = [
            peer.pk
            for peer in peers.members(proposal.group)
            if peer.pk != example.pk and (search.all_tenants or peer.tenant == example.tenant)
            if proposal.include_triaged or not peer.triage
        ]
        if len(keys) < min(proposal.count - 1, 2) and not proposal.folded_into:
            members = select(example.project, proposal.selection).items.exclude(pk=example.pk)
            keys = list(members.order_by("pk").values_list("pk", flat=True)[:3])
        chosen.append(list(dict.fromkeys(keys[::-1][:1] + keys[len(keys) // 2 :][:1] + keys[:1] + [example.pk]))[:3])
    items = Item.objects.in_bulk({pk for keys in chosen for pk in keys})
    for proposal, keys in zip(search.proposals, chosen, strict=True):
        proposal.members = [items[pk] for pk in keys[: proposal.count]]
