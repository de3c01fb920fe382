"""Keeping a case up to date: an open one takes in new items, and a resolved one watches for its fault to come back."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet, Value

from papayya.alerts.outbox import announce
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.ledger import audit, bulk
from papayya.ledger.models import Item, Project, Sequence
from papayya.ledger.search import scans
from papayya.site.admin.display import percent, url_of
from recovery.standing import as_sources
from replay.cases import rates, versions
from replay.cases.definition import Definition, define, is_judged_later
from replay.cases.models import Case, CaseItem
from signals.flags import flagged

Role = CaseItem.Role
_LATEST_SIGHTINGS = 500


def watch_project(project: Project, **signal: Any) -> None:
    for case in project.cases.order_by("pk"):
        with suppress(Refused):  # its search has not finished, and goes on at the next scan
            catch_up(case)


def catch_up(case: Case, *, thorough: bool = False) -> Case:
    """Look at the items that have finished since the last time, or with `thorough` at all of them.

    The reading takes no lock. What it found is saved only if nobody has changed the case meanwhile.
    """
    last = last_sequence(case.project)
    after = 0 if thorough or is_judged_later(case) else case.cursor
    if after >= last:
        return case
    try:
        definition = define(case)
    except Refused as refusal:
        if refusal.code == scans.UNFINISHED:
            raise
        case.problem = refusal.message  # such as a tag that no item has any more
        case.save(update_fields=["problem"])
        return case
    found = _find(case, definition, Q(sequence__gt=after, sequence__lte=last))
    withdrawn = _no_longer_flagged(case)
    if last > case.cursor or case.problem or withdrawn or any(found.values()):
        with transaction.atomic():
            unchanged = Case.objects.filter(pk=case.pk, revision=case.revision)
            if unchanged.update(cursor=last, problem="", revision=F("revision") + 1):
                for role, keys in found.items():
                    enlist(case, keys, role)
                if withdrawn:
                    gone, _ = case.rows.filter(item__among=withdrawn, role__in=CaseItem.AFFECTED).delete()
                    case.rows.filter(item__among=withdrawn).delete()
                    Case.objects.filter(pk=case.pk).update(joined=F("joined") - gone)
                if found.get(Role.SIGHTING):
                    _judge_sightings(case, definition)
        case.refresh_from_db()
    return case


def last_sequence(project: Project) -> int:
    return Sequence.objects.filter(project=project).values_list("last", flat=True).first() or 0


def enlist(case: Case, keys: Collection[int], role: str) -> None:
    if not keys:
        return
    items = Item.objects.filter(pk__among=list(keys))
    rows = items.values_list(Value(case.pk), "pk", Value(str(role)))
    count = bulk.insert_selected(CaseItem, ("case_id", "item_id", "role"), rows)
    if role in CaseItem.AFFECTED:
        Case.objects.filter(pk=case.pk).update(joined=F("joined") + count)
        case.agents.add(*items.order_by().values_list("agent", flat=True).distinct())


def _find(case: Case, definition: Definition, among: Q) -> dict[str, set[int]]:
    """The keys of the items that are new to the case, by role."""
    unknown = ~Exists(case.rows.filter(item=OuterRef("pk")))

    def keys(items: QuerySet[Item]) -> set[int]:
        return set(items.filter(unknown).values_list("pk", flat=True))

    faulty, is_resolved = definition.faulty, case.state == Case.State.RESOLVED
    matching = list(definition.selected) if faulty is not None or not is_resolved else []
    if faulty is not None and case.watched_after is not None:
        originals = faulty.filter(agent__in=case.agents.all()).exclude(origin=Item.Origin.RELEASE)
        matching.append(originals.filter(sequence__gt=case.watched_after))
    new = {key for items in matching for key in keys(as_sources(items.filter(among)))}
    found: dict[str, set[int]] = {Role.MEMBER: new}
    if is_resolved and new:
        stragglers = keys(Item.objects.filter(_from_before_the_fix(case), pk__among=list(new)))
        found = {Role.STRAGGLER: stragglers, Role.SIGHTING: new - stragglers}
    if faulty is not None and case.symptom:
        found[Role.REDRIVE] = keys(faulty.filter(among, origin=Item.Origin.RELEASE))
    return found


def _from_before_the_fix(case: Case) -> Q:
    """By its version, or because it was flagged or recorded only after the case was resolved."""
    early = versions.before_the_fix(case) | Q(sequence__lte=case.resolved_after)
    members = case.rows.filter(role=Role.MEMBER, item__created_at__lt=case.resolved_at)
    for version, latest in members.values_list("item__version").annotate(Max("item__created_at")).order_by():
        early |= Q(version=version, created_at__lt=latest)
    return early


def _no_longer_flagged(case: Case) -> list[int]:
    """An item whose only flag was withdrawn is not affected, unless a release has taken it meanwhile."""
    if "flagged" not in case.terms:
        return []
    items = Item.objects.filter(in_cases__case=case, replayed_from=None, redrives=None)
    return list(items.exclude(flagged(case.project)).values_list("pk", flat=True))


def _judge_sightings(case: Case, definition: Definition) -> None:
    since = {"sequence__gt": case.resolved_after}
    sighted = Item.objects.filter(in_cases__case=case, in_cases__role=Role.SIGHTING, **since)
    sequences: list[Any] = list(sighted.order_by("sequence").values_list("sequence", flat=True))
    population = definition.population.filter(agent__in=case.agents.all(), **since).exclude(
        versions.before_the_fix(case)
    )
    if case.matches_before:
        sequences = sequences[-_LATEST_SIGHTINGS:]
        recent = population.filter(sequence__gte=sequences[0]).order_by("sequence")
        row: list[Any] = list(recent.values_list("sequence", flat=True))
        start = rates.rise([bisect_left(row, each) for each in sequences], case.matches_before, case.items_before)
        if start is None:
            return
        sighted = sighted.filter(sequence__gte=sequences[start])
        population = population.filter(sequence__gte=sequences[start])
    _regress(case, sighted, population.count())


def _regress(case: Case, items: QuerySet[Item], among: int) -> None:
    names = sorted(items.exclude(version=None).order_by().values_list("version__name", flat=True).distinct())[:10]
    count = case.rows.filter(item__in=items).update(role=Role.MEMBER)
    Case.objects.filter(pk=case.pk).update(state=Case.State.REGRESSED, joined=F("joined") + count)
    where = f" on {', '.join(names)}" if names else ""
    text = f"It came back{where}: {count:,} of {counted(max(among, count), 'item')}"
    text += f", against an ordinary rate of {percent(case.ordinary_rate)}."
    event = case.events.create(actor=audit.SYSTEM, kind="regressed", text=text)
    audit.note(case.project, audit.SYSTEM, "case.regress", case, items=count)
    announce(
        case.project,
        key=f"case:{case}:regressed:{event.pk}",
        kind="case.regressed",
        title=f'Case "{case.title}" has regressed. {text}',
        facts={"case": str(case), "owner": case.owner, "versions": names, "items": count, "of": max(among, count)},
        path=url_of(case),
    )
