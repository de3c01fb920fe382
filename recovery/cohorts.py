"""From the terms that someone gave to the items that they select."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from papayya.core.errors import Refused, not_found
from papayya.core.text import clip, counted, suggestion
from papayya.core.times import iso
from papayya.core.verdicts import Symptom
from papayya.ledger.lookup import find_agent
from papayya.ledger.models import AgentVersion, Item, Project, Run
from papayya.site.api import refuse_unknown
from recovery.filters import CohortFilter, as_uuids
from recovery.models import Preview

_NARROWING = ("since", "until")  # all that may stand beside a frozen selection
_UNSEEN = (Item.State.STAGED, Item.State.CANCELLED)


@dataclass
class Cohort:
    project: Project
    items: QuerySet[Item]
    terms: dict[str, Any]  # as JSON, with spans such as `24h` resolved
    symptom: Symptom | None = None
    preview: Preview | None = None  # the saved preview that it is drawn from
    notes: list[str] = field(default_factory=list)  # what a reader would otherwise miss


def visible_items(project: Project) -> QuerySet[Item]:
    return Item.objects.filter(project=project).exclude(state__in=_UNSEEN)


def select(project: Project, given: Mapping[str, Any], *, redrives: bool = False) -> Cohort:
    """A written predicate leaves out what is ok, what is triaged and, unless `redrives`, what is a re-drive."""
    terms = _read(given)
    cohort = Cohort(project, visible_items(project), {name: _as_json(value) for name, value in terms.items()})
    if "preview" in terms:
        _only(terms, "preview", _NARROWING)
        cohort.preview = find_preview(project, terms["preview"])
        cohort.items, cohort.symptom = cohort.preview.items, cohort.preview.symptom
    else:
        _check_names(project, terms)
        terms.setdefault("outcome", "not_ok")
        if not terms.get("include_triaged"):
            cohort.items = cohort.items.filter(triage=Item.Triage.OPEN)
        if not redrives:
            cohort.items = cohort.items.exclude(origin=Item.Origin.RELEASE)
    cohort.items = CohortFilter({name: _as_json(value) for name, value in terms.items()}, cohort.items).qs
    return cohort


def explain(cohort: Cohort, total: int) -> list[str]:
    """The cohort's notes, and why it is smaller than its terms may suggest."""
    notes, terms = list(cohort.notes), cohort.terms
    if "since" in terms or "until" in terms:
        notes.append(
            f"Window: from {terms.get('since', 'the start')} up to, not including, {terms.get('until', 'now')}."
        )
    if cohort.preview:
        return notes
    if "ids" in terms and (absent := _not_among(cohort.items, terms["ids"])):
        notes.append(
            f"{len(absent):,} of the {len(terms['ids']):,} listed ids selected nothing: "
            f"{clip(', '.join(absent), 100)}. "
            "They are unknown, or outside the other terms, such as the default --outcome not_ok."
        )
    if not terms.get("include_triaged"):
        triaged = select(cohort.project, terms | {"include_triaged": True}).items.count() - total
        if triaged > 0:
            notes.append(f"Left out: {counted(triaged, 'triaged item')}. --include-triaged admits them.")
    if not total and "tenant" in terms and not visible_items(cohort.project).filter(tenant=terms["tenant"]).exists():
        known = visible_items(cohort.project).values_list("tenant", flat=True).distinct()[:5000]
        notes.append(f'No item has the tenant "{terms["tenant"]}".{suggestion(terms["tenant"], known)}')
    return notes


def is_unbounded(terms: Mapping[str, Any]) -> bool:
    return not set(terms) - {"include_triaged"}


def find_preview(project: Project, id: uuid.UUID | str) -> Preview:
    preview = Preview.objects.filter(project=project, uuid=id).exclude(expires_at__lt=timezone.now()).first()
    if preview is None:
        raise not_found(f"There is no preview {id}. An unreleased one expires after 30 days; pull again for a new one.")
    return preview


def _read(given: Mapping[str, Any]) -> dict[str, Any]:
    refuse_unknown(given, CohortFilter.base_filters, "term")
    given = {name: value for name, value in given.items() if value is not None}
    if blank := next((name for name, value in given.items() if not str(value).strip()), None):
        raise Refused(f"{blank} is blank. Give it a value, or leave it out.", field=blank)
    form = CohortFilter({k: v if k == "ids" else str(v) for k, v in given.items()}, Item.objects.none()).form
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise Refused(f"{name}: {errors[0]}", field=name)
    terms = {name: value for name, value in form.cleaned_data.items() if value}
    if "since" in terms and "until" in terms and terms["since"] >= terms["until"]:
        raise Refused(
            f"The window is empty: since ({iso(terms['since'])}) must be before until ({iso(terms['until'])})."
        )
    return terms


def _only(terms: Mapping[str, Any], frozen: str, allowed: tuple[str, ...]) -> None:
    if extra := [name for name in terms if name != frozen and name not in allowed]:
        raise Refused(
            f"{_flag(frozen)} is a frozen selection, so {_flag(extra[0])} cannot stand beside it. "
            f"Only {', '.join(map(_flag, allowed))} can.",
            code="frozen_selection",
        )


def _flag(term: str) -> str:
    return "--ids-from" if term == "ids" else "--" + term.replace("_", "-")


def _check_names(project: Project, terms: Mapping[str, Any]) -> None:
    """A name that nothing has is a slip, and an empty cohort would read as good news."""
    versions = AgentVersion.objects.filter(agent__project=project)
    if "agent" in terms:
        versions = versions.filter(agent=find_agent(project, terms["agent"]))
    if "version" in terms and not versions.filter(name=terms["version"]).exists():
        hint = suggestion(terms["version"], versions.values_list("name", flat=True)[:1000])
        step = hint or " `papayya agents list` shows the current ones."
        raise Refused(f'There is no version "{terms["version"]}".{step}', code="unknown_version")
    if "run" in terms and not Run.objects.filter(project=project, uuid=terms["run"]).exists():
        raise Refused(f"There is no run {terms['run']}. `run` and `import` print their run's id.", code="unknown_run")


def _not_among(items: QuerySet[Item], ids: list[str]) -> list[str]:
    present = {value for row in items.values_list("uuid", "item_id").iterator() for value in row}
    uuids = as_uuids(ids)
    return [id for id in ids if id not in present and uuids.get(id) not in present]


def _as_json(value: Any) -> Any:
    return iso(value) if isinstance(value, datetime) else str(value) if isinstance(value, uuid.UUID) else value
