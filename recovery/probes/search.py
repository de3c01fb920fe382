"""Search by example: every condition that is true of one item, each with its cohort's size and a frozen probe."""

from __future__ import annotations

import copy
import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from papayya.core.conditions import Condition, outcomes_of
from papayya.core.errors import Refused
from papayya.core.facts import Facts
from papayya.core.messages import Message, moment, term
from papayya.core.text import counted
from papayya.core.times import iso
from papayya.ledger import audit
from papayya.ledger.models import Item, Sequence, ShapePath
from recovery.cohorts.selection import read_terms
from recovery.drift.thresholds import thresholds_for
from recovery.models import Probe
from recovery.probes.counts import ProposalCounts, count_by_label
from recovery.probes.proposals import NEARLY_ALL, Refusal, fields_of, thresholds_of
from recovery.standing import untriaged

REACH = timedelta(days=60)
MOST_STEPS = 50


@dataclass
class Proposal:
    probe: Probe  # has the label, and the sentence as `why`
    condition: Condition
    count: int
    triaged: int  # left out of `count`
    step_items: int  # those in scope that ran the step, counted likewise
    include_triaged: bool

    @property
    def share(self) -> float:
        return self.count / self.step_items if self.step_items else 0.0

    @property
    def nearly_all(self) -> bool:
        """A condition that nearly every item meets describes the step, unless it is a fault in itself."""
        return self.share >= NEARLY_ALL and not self.condition.is_fault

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
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    all_tenants: bool = False,
    include_triaged: bool = False,
) -> Search:
    """Propose, and save a probe for each proposal. `since` and `until` may be as a person typed them."""
    if example.sequence is None:
        message = f"{example} is {example.state}, so it has no output to search by. Pick an item that has finished."
        raise Refused(message, code="not_finished", status=409)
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
    for label, conditions, counts in _candidates(search, scope):
        search.proposals += _proposals(scope, label, conditions, counts, include_triaged)
    search.proposals.sort(key=lambda one: (one.nearly_all, one.condition.order if one.condition.is_fault else math.inf))
    with transaction.atomic():
        Probe.objects.bulk_create(proposal.probe for proposal in search.proposals)
        audit.note(example.project, actor, "probe.derive", example.uuid, probes=len(search.proposals))
    return search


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
    if not include_triaged and not Item.objects.filter(untriaged(example.project), pk=example.pk).exists():
        said = f"The example is triaged ({example.triage}), so it is not counted. Add "
        notes.append(Message(said, term("include_triaged", True), " to count it."))
    if not search.since <= (at := example.created_at) < search.until:
        wider = term("since", str(at.date())) if at < search.since else term("until", str(at.date() + timedelta(1)))
        notes.append(Message("The example is from ", moment(at), ", outside the window. Add ", wider, " to count it."))
    return notes


def _candidates(search: Search, scope: Probe) -> list[tuple[str, list[Condition], ProposalCounts]]:
    steps, outcomes = _steps(search)
    crossed: dict[str, list[Condition]] = {label: [] for label in outcomes}
    for label, facts in steps.items():
        baseline = thresholds_for(scope.agent, label, None if scope.all_tenants else scope.tenant)
        crossed[label], refusals = thresholds_of(facts, baseline)
        search.refusals += refusals
    counts = count_by_label(scope.scope, scope.agent_id, {label: outcomes[label] + crossed[label] for label in crossed})
    candidates = []
    for label, conditions in outcomes.items():
        known = ShapePath.objects.filter(shape__agent=scope.agent, shape__label=label).values_list("path", flat=True)
        fields, left_out = fields_of(steps[label], known.distinct(), counts[label]) if label in steps else ([], 0)
        if left_out:
            search.notes.append(
                f'The "{label}" step has no value for {counted(left_out, "more key")}, '
                "which are not listed because other items fill them less often."
            )
        candidates.append((label, [*conditions, *fields, *crossed[label]], counts[label]))
    return candidates


def _steps(search: Search) -> tuple[dict[str, list[Facts]], dict[str, list[Condition]]]:
    """The example's facts and outcome conditions, by label. A step that echoes another adds only new conditions."""
    steps: dict[str, list[Facts]] = {}
    outcomes: dict[str, list[Condition]] = {}
    before: list[Condition] = []
    for step in search.example.steps.select_related("shape").order_by("position"):
        facts = step.shape.facts(step.size, step.count)
        if not facts.echo:
            steps.setdefault(facts.label, []).append(facts)
            before = []
        said = outcomes.setdefault(facts.label, [])
        said += [condition for condition in outcomes_of(facts) if condition not in said + before]
        before = outcomes_of(facts)
    labels = [label for label in outcomes if label in steps or outcomes[label]]
    kept = set(sorted(labels, key=lambda label: bool(outcomes[label]))[-MOST_STEPS:])
    if len(labels) > MOST_STEPS:
        search.notes.append(
            f"Searched {MOST_STEPS} of the example's {len(labels):,} steps: those not ok first, then the latest."
        )
    return {k: v for k, v in steps.items() if k in kept}, {k: v for k, v in outcomes.items() if k in kept}


def _proposals(
    scope: Probe, label: str, conditions: list[Condition], counts: ProposalCounts, include_triaged: bool
) -> list[Proposal]:
    def count(condition: Condition | None) -> tuple[int, int]:
        untriaged, triaged = counts.count(condition)
        return (untriaged + triaged, 0) if include_triaged else (untriaged, triaged)

    found, (step_items, _) = {condition: count(condition) for condition in conditions}, count(None)
    proposals = []
    for condition, (items, triaged) in found.items():
        if (wider := condition.wider()) in found and items == found[wider][0]:
            continue
        probe = copy.copy(scope)
        probe.uuid, probe.label, probe.condition = uuid.uuid4(), label, str(condition)
        proposals.append(Proposal(probe, condition, items, triaged, step_items, include_triaged))
    return proposals
