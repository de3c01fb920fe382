"""The term `case`, which selects a case's outstanding items."""

from __future__ import annotations

from typing import Any

from django.db.models import Q

from papayya.ledger.models import Item
from recovery.cohorts.previews import carry_flags
from recovery.cohorts.selection import Cohort, select
from recovery.models import Preview
from recovery.standing import outstanding
from replay.cases.actions import find_case
from replay.cases.watching import catch_up
from signals.flags import flagged


def from_case(cohort: Cohort) -> None:
    case = catch_up(find_case(cohort.project, cohort.terms["case"]))
    cohort.terms["case"] = str(case)
    cohort.items, cohort.symptom = case.items, case.symptom
    if "drift_episode" in case.terms:  # its thresholds differ by tenant
        cohort.parts = select(case.project, {"drift_episode": case.terms["drift_episode"]}).parts
    if not cohort.terms.get("include_triaged"):
        cohort.items = cohort.items.filter(outstanding(case.project, case=case.uuid))
        cohort.notes.append(f'These are the outstanding items of the case "{case.title}", which is {case.state}.')


def carry_case_flags(preview: Preview, **signal: Any) -> None:
    """As for any cohort, a flag is part of the symptom if it selected the item, or if the item ended ok."""
    if "case" in preview.terms and "preview" not in preview.terms:
        by_flags = "flagged" in find_case(preview.project, preview.terms["case"]).terms
        items = preview.items.filter(flagged(preview.project), Q() if by_flags else Q(outcome=Item.Outcome.OK))
        carry_flags(preview, items)
