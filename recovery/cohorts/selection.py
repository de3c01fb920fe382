"""From the terms that someone gave to the items that they select."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from papayya.core.errors import Refused, not_found
from papayya.core.messages import Message, moment, term
from papayya.core.terms import AT_ANY_OUTCOME, TERMS
from papayya.core.text import clip, counted, suggestion
from papayya.core.times import iso
from papayya.core.verdicts import Symptom
from papayya.ledger.lookup import find_agent
from papayya.ledger.models import AgentVersion, Item, Project, Run
from papayya.ledger.search import scans
from papayya.ledger.search.queries import Scope
from papayya.site.api.views import refuse_unknown
from recovery.cohorts import where
from recovery.cohorts.filters import NOT_OK, CohortFilter, as_uuids
from recovery.cohorts.short_ids import with_whole_ids
from recovery.drift import episodes
from recovery.models import Preview, Probe
from recovery.standing import handed_back, one_row_each, untriaged
from signals.flags import flagged

_NARROWING = ("since", "until", "flagged")  # all that may stand beside a frozen selection
_TRIAGED = [triage for triage in Item.Triage if triage != Item.Triage.OPEN]
UNSEEN = (Item.State.STAGED, Item.State.CANCELLED, Item.State.PURGED)


@dataclass
class Cohort:
    project: Project
    items: QuerySet[Item]
    terms: dict[str, Any]  # as JSON, with spans such as `24h` resolved
    symptom: Symptom | None = None
    preview: Preview | None = None  # the saved preview that it is drawn from
    notes: list[str] = field(default_factory=list)  # what a reader would otherwise miss
    parts: list[tuple[Q, Symptom]] = field(default_factory=list)  # the items whose symptom is another
    window: tuple[str, str] | None = None  # where more than its terms bound it
    unsearchable: QuerySet[Item] | None = None  # the items of which it cannot be told whether they belong
    probe: Probe | None = None

    @cached_property
    def unsearchable_count(self) -> int:
        return 0 if self.unsearchable is None else self.unsearchable.count()


# What apps above this one select by: `replay.cases` adds the term `case`, and narrows the cohort to its items.
RESOLVERS: dict[str, Callable[[Cohort], None]] = {}


def visible_items(project: Project) -> QuerySet[Item]:
    return Item.objects.filter(project=project).exclude(state__in=UNSEEN)


def select(project: Project, given: Mapping[str, Any], *, feed: bool = False) -> Cohort:
    """A written predicate leaves out what is triaged and, unless it has `flagged` or `where`, what is ok or a re-drive.

    The `feed` holds re-drives, and flagged items beside those that are not ok.
    """
    terms = read_terms(with_whole_ids(project, given))
    cohort = Cohort(project, visible_items(project), {name: _as_json(value) for name, value in terms.items()})
    if "preview" in terms:
        _only(terms, "preview", _NARROWING)
        cohort.preview = find_preview(project, terms["preview"])
        cohort.items, cohort.symptom = cohort.preview.items, cohort.preview.symptom
    elif "case" in terms:
        _only(terms, "case", ("since", "until", "tenant", "include_triaged"))
        RESOLVERS["case"](cohort)
    elif "probe" in terms:
        _only(terms, "probe", (*_NARROWING, "include_triaged"))
        _from_probe(cohort, find_probe(project, terms["probe"]), terms)
    elif "drift_episode" in terms:
        _only(terms, "drift_episode", (*_NARROWING, "include_triaged"))
        _from_episode(cohort, terms["drift_episode"])
    else:
        _from_predicate(cohort, terms, feed)
    only_untriaged = not terms.keys() & {"preview", "case", "include_triaged"}
    if only_untriaged:
        cohort.items = cohort.items.filter(untriaged(project))
    if terms.get("flagged"):
        cohort.items = cohort.items.filter(flagged(project))
    cohort.items = _valid(CohortFilter(cohort.terms, cohort.items)).qs
    if "where" in terms:
        agents = (
            [find_agent(project, terms["agent"]).pk]
            if "agent" in terms
            else project.agents.values_list("pk", flat=True)
        )
        cohort.items, cohort.unsearchable = where.divide(cohort.items, terms["where"], Scope(project.pk, list(agents)))
        cohort.symptom = where.symptom_of(project, terms["where"])
    elif cohort.probe:
        tests = cohort.probe.filters
        cohort.items, cohort.unsearchable = cohort.items.filter(tests.true), cohort.items.filter(tests.unknown)
    if feed and only_untriaged:
        cohort.items = one_row_each(cohort.items)
    return cohort


def _from_probe(cohort: Cohort, probe: Probe, terms: Mapping[str, Any]) -> None:
    since, until = terms.get("since", probe.since), terms.get("until", probe.until)
    cohort.items, cohort.symptom, cohort.probe = Item.objects.filter(**probe.scope), probe.symptom, probe
    cohort.window = iso(max(since, probe.since)), iso(min(until, probe.until))
    cohort.notes.append(f"The probe selects {probe.why}.")
    if since < probe.since or until > probe.until:
        cohort.notes.append("A probe selects nothing outside its own window. To widen it, search by example again.")


def _from_episode(cohort: Cohort, reference: str) -> None:
    episode = episodes.find_episode(cohort.project, reference)
    cohort.terms["drift_episode"] = str(episode.uuid)
    cohort.items, cohort.symptom = episodes.items_of(episode), episodes.symptom_of(episode)
    cohort.parts = [(among, symptom) for among, symptom in episodes.parts_of(episode) if symptom != cohort.symptom]
    cohort.notes.append(
        Message(f"The episode is {episode.state}. {episode.sentence}, from ", moment(episode.onset_at), " on.")
    )


def _from_predicate(cohort: Cohort, terms: Mapping[str, Any], feed: bool) -> None:
    _check_names(cohort.project, terms)
    if not feed and not terms.keys() & AT_ANY_OUTCOME.keys():
        cohort.items = cohort.items.exclude(origin=Item.Origin.RELEASE)
    if "outcome" in terms:
        return
    if widening := [note for name, note in AT_ANY_OUTCOME.items() if name in terms]:
        cohort.notes.append(widening[0])
    else:
        not_ok = Q(outcome__in=NOT_OK)
        cohort.items = cohort.items.filter(not_ok | flagged(cohort.project) if feed else not_ok)


def explain(cohort: Cohort, total: int) -> list[str]:
    """The cohort's notes, and why it is smaller than its terms may suggest."""
    notes, terms = list(cohort.notes), cohort.terms
    if cohort.window or "since" in terms or "until" in terms:
        since, until = cohort.window or (terms.get("since"), terms.get("until"))
        start, end = moment(since) if since else "the start", moment(until) if until else "now"
        notes.append(Message("Window: from ", start, " up to, not including, ", end, "."))
    if cohort.preview or "case" in terms:
        return notes
    notes += where.notes_on(cohort.project, terms.get("where", ""), cohort.unsearchable_count, total)
    notes += _other_tenants(cohort, total)
    if "ids" in terms and (absent := _not_among(cohort.items, terms["ids"])):
        which = f"{len(absent):,} of the {len(terms['ids']):,} listed ids selected nothing: "
        why = ". No item has them, or another term leaves them out, such as the default "
        notes.append(Message(which, clip(", ".join(absent), 100), why, term("outcome", "not_ok"), "."))
    if not terms.get("include_triaged"):
        triaged = _count(
            cohort.project, terms | {"include_triaged": True}, Q(triage__in=_TRIAGED) & ~handed_back(cohort.project)
        )
        if triaged != 0:
            left_out = f"Left out: {counted(triaged, 'triaged item') if triaged else 'any triaged items'}. "
            notes.append(Message(left_out, term("include_triaged", True), " admits them."))
    if not total and "tenant" in terms and not visible_items(cohort.project).filter(tenant=terms["tenant"]).exists():
        known = visible_items(cohort.project).values_list("tenant", flat=True).distinct()[:5000]
        notes.append(f'No item has the tenant "{terms["tenant"]}".{suggestion(terms["tenant"], known)}')
    return notes


def _other_tenants(cohort: Cohort, total: int) -> list[str]:
    """Someone who fixes one tenant's items must not believe that the fault is dealt with."""
    terms, probe = cohort.terms, cohort.probe
    if probe and not probe.all_tenants:
        scope = {name: value for name, value in probe.scope.items() if name != "tenant"}
        others = Item.objects.filter(probe.filters.true, **scope).exclude(tenant=probe.tenant)
        others = others if terms.get("include_triaged") else others.filter(untriaged(cohort.project))
        others = others.filter(flagged(cohort.project)) if terms.get("flagged") else others
        more, tenant = CohortFilter(terms, others).qs.count(), probe.tenant
        advice = Message("To take them in, search by example again with ", term("all_tenants", True), ".")
    elif tenant := terms.get("tenant", ""):
        wider = {name: value for name, value in terms.items() if name != "tenant"}
        more = _count(cohort.project, wider, ~Q(tenant=tenant))
        advice = Message("To take them in, leave out ", term("tenant"), ".")
    else:
        return []
    scope_in_words = f'This is only the tenant "{tenant}".' if tenant else "This is only the items with no tenant."
    if more == 0:
        return [f"{scope_in_words} No item of another tenant matches."] if tenant and total else []
    how_many = f"{more:,} more in other tenants" if more else "perhaps more in other tenants"
    return [Message(f"{scope_in_words} There {'is' if more == 1 else 'are'} {how_many}. ", advice)]


def _count(project: Project, terms: Mapping[str, Any], among: Q) -> int | None:
    """None if the records would take long to search."""
    try:
        return select(project, terms).items.filter(among).count()
    except Refused as refusal:
        if refusal.code != scans.UNFINISHED:
            raise
        return None


def is_unbounded(terms: Mapping[str, Any]) -> bool:
    return not set(terms) - {"include_triaged"}


def find_preview(project: Project, id: uuid.UUID | str) -> Preview:
    preview = Preview.objects.filter(project=project, uuid=id).exclude(expires_at__lt=timezone.now()).first()
    if preview is None:
        raise not_found(f"There is no preview {id}. Previews expire after 30 days unless released. Pull again.")
    return preview


def find_probe(project: Project, id: uuid.UUID | str) -> Probe:
    probe = Probe.objects.filter(project=project, uuid=id).first()
    if probe is None:
        raise not_found(f"There is no probe {id}. `papayya pull --like ID` proposes some.")
    return probe


def read_terms(given: Mapping[str, Any]) -> dict[str, Any]:
    refuse_unknown(given, TERMS, "term")
    given = {name: value for name, value in given.items() if value is not None}
    if blank := next((name for name, value in given.items() if not str(value).strip()), None):
        raise Refused(Message(term(blank), " is blank. Give it a value, or leave it out."), field=blank)
    form = _valid(CohortFilter({k: v if k == "ids" else str(v) for k, v in given.items()}, Item.objects.none())).form
    terms = {name: value for name, value in form.cleaned_data.items() if value}
    if "since" in terms and "until" in terms and terms["since"] >= terms["until"]:
        since, until = (Message(term(end), " (", moment(terms[end]), ")") for end in ("since", "until"))
        raise Refused(Message("The window is empty: ", since, " must be before ", until, "."))
    return terms


def _valid(predicate: CohortFilter) -> CohortFilter:
    """django-filter leaves out a term that it cannot read, which would widen the selection."""
    if not predicate.is_valid():
        name, errors = next(iter(predicate.errors.items()))
        raise Refused(Message(term(name), f": {errors[0]}"), field=name)
    return predicate


def _only(terms: Mapping[str, Any], frozen: str, allowed: tuple[str, ...]) -> None:
    if extra := [name for name in terms if name != frozen and name not in allowed]:
        why = Message(term(frozen), " is a frozen selection, so it cannot be combined with ", term(extra[0]))
        others = [part for name in allowed for part in (", ", term(name))][1:]
        raise Refused(Message(why, ". You can narrow it only with ", *others, "."), code="frozen_selection")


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
        raise Refused(
            f"There is no run {terms['run']}. Use the id that `papayya run` or `papayya import` printed.",
            code="unknown_run",
        )


def _not_among(items: QuerySet[Item], ids: list[str]) -> list[str]:
    present = {value for row in items.values_list("uuid", "item_id").iterator() for value in row}
    uuids = as_uuids(ids)
    return [id for id in ids if id not in present and uuids.get(id) not in present]


def _as_json(value: Any) -> Any:
    return iso(value) if isinstance(value, datetime) else str(value) if isinstance(value, uuid.UUID) else value
