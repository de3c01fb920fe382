"""What a case's terms select now, and the condition that is left of them once its window is taken away."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime

from django.db.models import Exists, OuterRef, QuerySet

from papayya.ledger.models import Backfill, Item
from recovery.cohorts.forgetting import ERASED
from recovery.cohorts.selection import find_probe, select, visible_items
from recovery.drift import selecting
from recovery.drift.episodes import find_episode
from replay.cases.models import Case
from signals.flags import flagged

_OCCASION = ("since", "until", "run", "version")  # these say when the fault was seen, and not what it is


@dataclass
class Definition:
    selected: list[QuerySet[Item]] = field(default_factory=list)  # together, what the open case takes in
    faulty: QuerySet[Item] | None = None  # all that meet its condition, re-drives too; None if it has no condition
    population: QuerySet[Item] = field(default_factory=Item.objects.none)  # all that could meet it


def define(case: Case) -> Definition:
    """`case` need not be saved. It is refused as a selection would be, as when a search has not finished."""
    project, terms = case.project, case.terms
    if is_closed_list(case):
        return Definition()
    cohort = select(project, terms | {"include_triaged": True})
    found = Definition([cohort.items])
    if terms.keys() & {"probe", "drift_episode"}:
        faulty, found.population, frozen_at = _of_probe(case) if "probe" in terms else _of_episode(case)
        found.faulty = faulty.filter(flagged(project)) if terms.get("flagged") else faulty
        if "until" not in terms:
            found.selected.append(found.faulty.filter(sequence__gt=frozen_at))
    elif is_watched(case):
        lasting = {name: value for name, value in terms.items() if name not in _OCCASION} | {"include_triaged": True}
        condition = select(project, lasting | {"outcome": _outcome(case)}, feed=True)
        found.faulty = condition.items
        scope = {name: value for name, value in lasting.items() if name in ("agent", "tenant", "model", "ids")}
        found.population = select(project, scope | {"outcome": "any", "include_triaged": True}).items
        if condition.unsearchable is not None:  # such as those that a check has not judged
            found.population = found.population.filter(~Exists(condition.unsearchable.filter(pk=OuterRef("pk"))))
    found.population = found.population.filter(sequence__isnull=False).exclude(origin=Item.Origin.RELEASE)
    return found


def is_closed_list(case: Case) -> bool:
    """Nothing describes its items: someone picked them, or its expression was purged with them."""
    return "preview" in case.terms or case.terms.get("where") == ERASED


def is_watched(case: Case) -> bool:
    """A selection such as "all that one model answered" names no fault that could come back."""
    names_a_fault = case.symptom or case.terms.keys() & {"flagged", "reason"} or _outcome(case) not in ("any", "ok")
    return not is_closed_list(case) and bool(names_a_fault)


def is_judged_later(case: Case) -> bool:
    """Whether an item can come to match long after it finished: by a flag, a finding, or being made searchable."""
    where = case.terms.get("where", "")
    return "flagged" in case.terms or "check:" in where or bool(where and Backfill.objects.exists())


def _outcome(case: Case) -> str:
    return str(case.terms.get("outcome", "any" if case.terms.keys() & {"flagged", "where"} else "not_ok"))


def _of_probe(case: Case) -> tuple[QuerySet[Item], QuerySet[Item], int]:
    probe = find_probe(case.project, case.terms["probe"])
    frozen_at = probe.sequence
    probe.since, probe.until = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)  # never saved
    probe.sequence = 2**62
    return probe.items, Item.objects.filter(**probe.scope), frozen_at


def _of_episode(case: Case) -> tuple[QuerySet[Item], QuerySet[Item], int]:
    episode = find_episode(case.project, case.terms["drift_episode"])
    faulty = visible_items(case.project).filter(selecting.crossed(episode), agent=episode.agent_id)
    return faulty, selecting.judged_items(episode), case.opened_after
