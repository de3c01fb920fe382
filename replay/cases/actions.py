"""What a person can do to a case."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.core.terms import TERMS
from papayya.core.text import clip, counted, identifier, optional_identifier
from papayya.core.times import iso
from papayya.ledger import audit
from papayya.ledger.lookup import find_by_prefix
from papayya.ledger.models import Item, Project
from papayya.site.admin.display import person
from recovery.cohorts.selection import Cohort, select
from recovery.standing import as_sources, outstanding
from replay.cases import onsets, versions
from replay.cases.definition import define
from replay.cases.models import Case, CaseItem
from replay.cases.watching import catch_up, enlist, last_sequence

MOST_TEXT = 10_000


def find_case(project: Project, reference: str) -> Case:
    """By its id, or a unique prefix of it."""
    return find_by_prefix(project.cases.all(), reference, "case", "papayya cases list")


def affected_by(project: Project, selection: Mapping[str, Any]) -> Cohort:
    """What a case with this selection would begin with. Triaged items were affected too, so they are among them."""
    if selection.get("case"):
        raise Refused(Message("A case cannot be opened from another. Leave out ", term("case"), "."))
    if selection.get("preview"):
        cohort = select(project, selection)
        assert cohort.preview
        terms = cohort.preview.terms | cohort.terms
        if "case" in terms or not terms.keys() <= TERMS.keys():  # its rows were picked, so no terms describe them
            return cohort
        selection = {name: value for name, value in terms.items() if name != "preview"}
    cohort = select(project, {**selection, "include_triaged": True})
    if (probe := cohort.probe) and probe.where:  # it is deleted with its example, and a case must outlive that
        own = {"agent": probe.agent.name, "tenant": None if probe.all_tenants else probe.tenant or None}
        own |= {"where": probe.where, "since": iso(probe.since)}
        return affected_by(project, own | {name: value for name, value in cohort.terms.items() if name != "probe"})
    del cohort.terms["include_triaged"]
    return cohort


def open_case(project: Project, selection: Mapping[str, Any], *, title: str, owner: str | None, actor: str) -> Case:
    title, owner = identifier(title, "title"), optional_identifier(owner, "owner") or clip(person(actor))
    opened_after, cohort = last_sequence(project), affected_by(project, selection)
    keys = list(as_sources(cohort.items.filter(state=Item.State.FINISHED)).values_list("pk", flat=True))
    if not keys:
        raise Refused("No item matches, so no case was opened. Try the selection with `papayya pull --dry-run`.")
    case = Case(
        project=project, title=title, owner=owner, terms=cohort.terms, symptom=cohort.symptom, opened_after=opened_after
    )
    definition = define(case)  # before anything is saved, since a request that is still searching is sent again
    with transaction.atomic():
        case.save()
        enlist(case, keys, CaseItem.Role.MEMBER)
        _record(case, actor, "open", "opened", f"Opened with {counted(len(keys), 'item')}.")
    Case.objects.filter(pk=case.pk).update(**onsets.measure(case, definition))
    case.refresh_from_db()
    with suppress(Refused):
        catch_up(case)
    return case


@transaction.atomic
def note(case: Case, text: str, *, actor: str) -> Case:
    _record(case, actor, "note", "note", text)
    return case


@transaction.atomic
def assign(case: Case, owner: str, *, actor: str) -> Case:
    case.owner = identifier(owner, "owner")
    case.save(update_fields=["owner"])
    _record(case, actor, "assign", "assigned", f"Handed to {case.owner}.")
    return case


def resolve(case: Case, *, version: str | None = None, reason: str = "", actor: str) -> Case:
    """`version` is the first that has the fix. It may be one that has not been deployed yet."""
    version = optional_identifier(version, "version")
    last = last_sequence(case.project)
    if catch_up(case, thorough=True).state == Case.State.RESOLVED:
        raise _wrong_state(case, "It is being watched. To change its version, reopen it first.")
    left = case.items.filter(outstanding(case.project, case=case.uuid)).count()
    if left and not reason.strip():
        raise Refused(
            Message(
                f"The case has {counted(left, 'outstanding item')}. Release or dismiss what is outstanding, or say "
                "why it may stay so with ",
                term("reason"),
                ".",
            ),
            code="outstanding",
            status=409,
            outstanding=left,
        )
    changes: dict[str, Any] = {
        "state": Case.State.RESOLVED,
        "resolved_at": timezone.now(),
        "resolved_after": last,
    }
    changes["fixed_in"] = [versions.fixed_in(case, agent, version) for agent in case.agents.order_by("name")]
    if case.watched_after is None:
        changes |= {"watched_after": last} | ({} if case.problem else onsets.measure(case, define(case)))
    names = ", ".join(dict.fromkeys(fix["version"] for fix in changes["fixed_in"] if fix["version"]))
    text = f"Resolved in {names}" if names else "Resolved"
    text += "" if any(fix["seen"] for fix in changes["fixed_in"]) else " (not seen yet)"
    text += f", with {counted(left, 'item')} outstanding." if left else "."
    with transaction.atomic():
        fresh = _lock(case)
        if (fresh.state, fresh.joined) != (case.state, case.joined):
            raise _wrong_state(fresh, "It changed just now, and was left as it is. Look at it again.")
        _change(fresh, changes)
        _record(fresh, actor, "resolve", "resolved", f"{text} {reason}".strip())
    return fresh


@transaction.atomic
def reopen(case: Case, *, actor: str) -> Case:
    """Whatever met its condition since it was resolved joins it."""
    case = _lock(case)
    if case.state != Case.State.RESOLVED:
        raise _wrong_state(case, "Only a resolved case can be reopened.")
    sightings = case.rows.filter(role=CaseItem.Role.SIGHTING, item__sequence__gt=case.resolved_after)
    _change(case, {"state": Case.State.OPEN, "joined": case.joined + sightings.update(role=CaseItem.Role.MEMBER)})
    _record(case, actor, "reopen", "reopened", "Reopened.")
    return case


def _lock(case: Case) -> Case:
    return Case.objects.select_for_update(no_key=True).get(pk=case.pk)


def _change(case: Case, changes: dict[str, Any]) -> None:
    Case.objects.filter(pk=case.pk).update(revision=case.revision + 1, **changes)
    case.refresh_from_db()


def _record(case: Case, actor: str, action: str, kind: str, text: str) -> None:
    case.events.create(actor=clip(actor, 200), kind=kind, text=text)
    audit.note(case.project, actor, f"case.{action}", case)


def _wrong_state(case: Case, step: str) -> Refused:
    return Refused(f"The case is {case.state}. {step}", code="wrong_state", status=409, state=case.state)
