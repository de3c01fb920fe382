"""A case's expression may quote an item, so it is erased once none of the case's items still holds its values."""

from __future__ import annotations

from django.db.models import F

from papayya.core.expressions.syntax import parse
from papayya.core.expressions.terms import Value
from papayya.core.expressions.tree import terms_of
from papayya.ledger import audit
from papayya.ledger.models import Project
from recovery.cohorts.forgetting import ERASED
from replay.cases.models import Case, CaseItem


def forget_case_quotes(project: Project, keys: list[int]) -> None:
    """Call it before the items' values go. An expression of traits, checks and conditions quotes nothing, and stays."""
    for case in project.cases.filter(pk__in=CaseItem.objects.filter(item__in=keys).values("case")):
        where = case.terms.get("where") or (case.symptom or {}).get("where", ERASED)
        quotes = where != ERASED and any(isinstance(term, Value) for term in terms_of(parse(where)))
        if quotes and not case.items.filter(purged_at=None).exclude(pk__in=keys).exists():
            terms = case.terms | {"where": ERASED}
            Case.objects.filter(pk=case.pk).update(terms=terms, symptom=None, problem="", revision=F("revision") + 1)
            text = "Its expression was purged with the last of its items, so it is no longer watched."
            case.events.create(actor=audit.SYSTEM, kind="purge", text=text)
