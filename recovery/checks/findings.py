"""Registering a check, giving it the items that it has not judged, and storing its findings."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from papayya.core.errors import Refused, not_found
from papayya.core.findings import ERROR, REASON_CHARS, findings_of
from papayya.core.text import clip, suggestion
from papayya.core.validation import clean_record
from papayya.ledger import audit, locks
from papayya.ledger.costs.prices import Pricer
from papayya.ledger.models import Check, CheckVersion, Finding, Item, Project
from papayya.ledger.recording.derived import Entry
from recovery.cohorts.selection import select


@transaction.atomic
def register(project: Project, name: str, version: str, question: str, *, watch: bool, actor: str) -> Check:
    """The version becomes the one that `check:NAME` selects by."""
    last = locks.lock_items(project).last
    check, _ = project.checks.get_or_create(name=name)
    current, _ = check.versions.get_or_create(name=version, defaults={"question": clip(question, REASON_CHARS)})
    if check.current != current:
        audit.note(project, actor, "check.register", name, version=version)
    check.current = current
    if watch and check.watched_after is None:
        check.watched_after = last
    check.save()
    return check


def find_check(project: Project, name: str) -> Check:
    if check := project.checks.filter(name=name).exclude(current=None).select_related("current").first():
        return check
    hint = suggestion(name, project.checks.values_list("name", flat=True))
    raise not_found(f'No check "{clip(name, 60)}" has been run in this project.{hint}')


def find_version(project: Project, name: str, version: str) -> CheckVersion:
    if found := find_check(project, name).versions.filter(name=version).first():
        return found
    raise not_found(f'The check "{name}" has no version {version}. Register it first.')


def unjudged(
    project: Project, version: CheckVersion, terms: Mapping[str, Any], *, retry_errors: bool
) -> QuerySet[Item]:
    frozen = terms.keys() & {"preview", "probe", "drift_episode", "case"}
    items = select(project, terms if frozen else {"outcome": "any", **terms}).items
    # A lookup by key. PostgreSQL expects one finding of a new version, and as a join would read them all for each item.
    result = Coalesce(Subquery(version.findings.filter(item=OuterRef("pk")).values("result")), Value(""))
    items = items.alias(result=result).filter(result__in=("", ERROR) if retry_errors else ("",))
    return items.filter(state=Item.State.FINISHED, record__isnull=False)


@transaction.atomic
def store(
    project: Project, version: CheckVersion, findings: Mapping[int, Mapping[str, Any]], *, watched: bool = False
) -> list[Finding]:
    """`findings` are by the key of their item. One that was purged meanwhile keeps no reason."""
    locks.lock_items(project)
    items = project.items.filter(pk__among=findings, state=Item.State.FINISHED).order_by("sequence")
    purged, pricer, rows = dict(items.values_list("pk", "purged_at")), Pricer(project), []
    for pk in purged:
        finding = findings[pk]
        costs = [pricer.cost(call) for call in _calls(finding)]
        priced = [cost for cost in costs if cost is not None]
        reason = "" if purged[pk] else clip(finding.get("reason", "").replace("\n", " "), REASON_CHARS)
        row = Finding(version=version, item_id=pk, result=finding["result"], reason=reason, watched=watched)
        row.calls, row.cost, row.unpriced = len(costs), sum(priced) if priced else None, len(costs) - len(priced)
        rows.append(row)
    version.findings.filter(item__among=list(purged), result=ERROR).delete()
    return Finding.objects.bulk_create(rows, ignore_conflicts=True)


def store_those_of_redrives(project: Project, entries: Sequence[Entry], **signal: Any) -> None:
    by_version: dict[tuple[str, str], dict[int, Any]] = {}
    for entry in entries:
        for name, finding in findings_of(entry.record).items():
            if version := finding.get("version"):
                by_version.setdefault((clip(name), clip(version, 64)), {})[entry.pk] = finding
    for (name, version), findings in by_version.items():
        if check := project.checks.filter(name=name).first():
            store(project, check.versions.get_or_create(name=version)[0], findings)


def _calls(finding: Mapping[str, Any]) -> list[Any]:
    """Checked as a record's model calls are. One that cannot be read is counted, and not priced."""
    calls = finding["calls"][:100] if type(finding.get("calls")) is list else []
    try:
        steps = [{"label": "call", "llm": call} for call in calls]
        cleaned = (
            clean_record({"id": str(uuid.UUID(int=0)), "agent": "check", "steps": steps})["steps"] if calls else []
        )
    except Refused:
        return [{}] * len(calls)
    return [step.get("llm", {}) for step in cleaned[: len(calls)]]
