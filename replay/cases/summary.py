"""All that is shown of one case. The API, the admin and the report read it from here."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from papayya.core.text import counted
from papayya.site.admin.display import percent
from recovery.cohorts.wording import symptom_sentence, terms_in_words
from replay.cases import counts
from replay.cases.definition import is_watched
from replay.cases.models import Case
from replay.cases.timeline import Entry, timeline

_UNJUDGED = " A new item counts only once the check has judged it, so keep `papayya check watch` running."


class Summary:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.total, tenants = counts.count(case)
        self.tenants, self.tenant_count = tenants[: counts.MOST_TENANTS], len(tenants)
        self.purged = case.joined - self.total.affected

    @cached_property
    def blocked(self) -> list[dict[str, Any]]:
        return counts.blocked(self.case) if self.total.outstanding else []

    @cached_property
    def timeline(self) -> list[Entry]:
        return timeline(self.case)

    @property
    def definition(self) -> str:
        symptom = symptom_sentence(self.case.symptom)
        return terms_in_words(self.case.terms) + (f" ({symptom})" if symptom else "")

    @property
    def fixed_in(self) -> list[dict[str, Any]]:
        return self.case.fixed_in if self.case.state != Case.State.OPEN else []

    @property
    def watch(self) -> str:
        """What would make the case regress."""
        case = self.case
        if case.problem:
            return f"It takes in no items, and is not watched, because its selection is refused: {case.problem}"
        if not is_watched(case):
            return "Its selection names no fault that could come back, so it is not watched once it is resolved."
        checks = (case.symptom or {}).get("checks")
        return self._ordinary_rate + (_UNJUDGED if checks else "")

    @property
    def _ordinary_rate(self) -> str:
        case = self.case
        if not case.matches_before:
            seen = f"Its condition held for none of the {counted(case.items_before, 'item')}"
            seen = seen if case.items_before else "There is no item from"
            return f"{seen} before the onset, so one match after the fix is a regression."
        return (
            f"Its condition held for {percent(case.ordinary_rate)} of the {counted(case.items_before, 'item')} before "
            "the onset, so only a clearly higher rate after the fix is a regression."
        )
