"""An incident's evidence: linking it, reading what is still missing, and reconciling it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Case, Count, Exists, F, Func, IntegerField, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.lookups import IsNull
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.text import clip, counted
from papayya.ledger import audit
from papayya.ledger.models import Agent
from replay.releases.models import Member, Release
from replay.repairs import integrations
from replay.repairs.models import Decision, Incident, Integration, Link, Observation

_CHUNK = 500


class Standing(NamedTuple):
    state: str  # open, approved or reconciled
    missing: int
    unapproved: int  # of the missing
    reconciled: int
    repaired: int | None  # of the missing, by the approved adapter; None until this incident has an approval


def link(
    integration: Integration,
    observations: Mapping[int, int | None],
    *,
    actor: str,
    agent: Agent | None = None,
    step: str = "",
) -> Incident:
    """Add observations, each with its item, to the integration's unreconciled incident, or to a new one.

    Only items from another agent or step than the incident's get one of their own.
    """
    here = integration.incidents.filter(has_snapshot=True).order_by(F("agent").asc(nulls_last=True) if agent else "-pk")
    here = here.filter(Q(agent=agent, step=step) | Q(agent=None)) if agent else here
    keys, linked = list(observations), dict[int, int]()
    for start in range(0, len(keys), _CHUNK):
        earlier = Link.objects.filter(observation__in=keys[start : start + _CHUNK])
        linked.update(earlier.values_list("observation", "incident"))
    if not (new := [key for key in keys if key not in linked]):
        return Incident.objects.get(pk=max(linked.values()))
    incident = here.filter(Exists(Link.objects.filter(incident=OuterRef("pk"), reconciled_at=None))).first()
    if incident is None:
        incident = open_incident(integration, actor, agent=agent, step=step)
    elif agent and incident.agent is None:
        incident.agent, incident.step = agent, step
        incident.save(update_fields=["agent", "step"])
    links = [Link(incident=incident, observation_id=key, item_id=observations[key]) for key in new]
    Link.objects.bulk_create(links, batch_size=_CHUNK)
    missing = incident.links.filter(reconciled_at=None)
    recovered = Member.objects.filter(verdict=Member.Verdict.RECOVERED, source__in=missing.values("item"))
    for release in Release.objects.filter(pk__in=recovered.values("release")):
        _reconcile(missing.filter(item__in=recovered.filter(release=release).values("source")), f"release:{release}")
    return incident


def open_incident(integration: Integration, actor: str, **fields: Any) -> Incident:
    incident = integration.incidents.create(project=integration.project, opened_by=clip(actor, 200), **fields)
    audit.note(integration.project, actor, "incident.open", incident, integration=integration.name)
    return incident


def observations_of(incident: Incident, *, missing: bool = True) -> QuerySet[Observation]:
    """Approved or not."""
    observations = Observation.objects.filter(integration=incident.integration_id)
    if incident.has_snapshot:
        links = incident.links.filter(reconciled_at=None) if missing else incident.links.all()
        return observations.filter(pk__in=links.values("observation"))
    window = {"observed_at__gte": incident.since, "observed_at__lt": incident.until}
    return observations.filter(accepted=False, **{term: bound for term, bound in window.items() if bound})


def listing(incident: Incident) -> QuerySet[Observation]:
    """All of its observations, each with what its link says."""
    link = incident.links.filter(observation=OuterRef("pk"))
    columns = {"item": "item__uuid", "item_name": "item__item_id"} | {
        key: key for key in ("reconciled_at", "reconciled_by")
    }
    rows = observations_of(incident, missing=False).select_related("shape").prefetch_related("integration")
    return rows.annotate(**{name: Subquery(link.values(column)) for name, column in columns.items()})


def with_standing(incidents: QuerySet[Incident]) -> QuerySet[Incident]:
    """For a list, so that `standing` needs no query of its own."""
    links = Link.objects.filter(incident=OuterRef("pk"))
    timeline = Observation.objects.filter(
        Q(IsNull(OuterRef("since"), True)) | Q(observed_at__gte=OuterRef("since")),
        Q(IsNull(OuterRef("until"), True)) | Q(observed_at__lt=OuterRef("until")),
        integration=OuterRef("integration"),
        accepted=False,
    )

    def missing(**terms: Any) -> Case:
        linked = links.filter(reconciled_at=None, **{f"observation__{name}": value for name, value in terms.items()})
        return Case(When(has_snapshot=True, then=_count(linked)), default=_count(timeline.filter(**terms)))

    return incidents.annotate(
        n_missing=missing(),
        n_unapproved=missing(approved_by=""),
        n_repaired=missing(repaired=True),
        n_reconciled=_count(links.exclude(reconciled_at=None)),
        is_approved=Exists(Decision.objects.filter(proposal__incident=OuterRef("pk"), approved=True)),
    )


def standing(incident: Incident) -> Standing:
    row: Any = incident
    if not hasattr(row, "n_missing"):
        row = with_standing(Incident.objects.only("pk")).get(pk=incident.pk)
    repaired = row.n_repaired if row.is_approved else None
    state = (
        "reconciled" if row.n_reconciled and not row.n_missing else "approved" if repaired == row.n_missing else "open"
    )
    return Standing(state, row.n_missing, row.n_unapproved, row.n_reconciled, repaired)


def waiting_beside(incident: Incident) -> list[str]:
    """The integration's failing payloads that no dataset of this incident holds, and that no adapter repairs."""
    own = observations_of(incident)
    unrepaired = incident.integration.observations.filter(accepted=False, repaired=False)
    counts = {"of this incident, awaiting approval": own.filter(approved_by="", repaired=False).count()}
    others = unrepaired.exclude(pk__in=own.values("pk"))
    linked = Link.objects.filter(observation__in=others, reconciled_at=None).values_list("incident__uuid")
    counts |= {f"in incident {str(id)[:8]}": n for id, n in linked.annotate(n=Count("pk")).order_by("incident")}
    counts["linked to no incident"] = others.filter(links=None).count()
    return [f"{counted(n, 'payload')} {where}" for where, n in counts.items() if n]


def reconcile_recovered(release: Release, sources: Sequence[int], **signal: Any) -> None:
    _reconcile(Link.objects.filter(item__among=sources), f"release:{release}")


def unreleasable(incident: Incident) -> QuerySet[Link]:
    """The missing links with no item, or with one whose input was purged or is not the original."""
    return incident.links.filter(Q(item=None) | ~Q(item__input_problem=""), reconciled_at=None)


@transaction.atomic
def reconcile_by_hand(incident: Incident, observations: QuerySet[Observation], note: str, *, actor: str) -> int:
    """For payloads that were delivered again outside Papayya. What a release could recover is left to one."""
    integrations.lock(incident.integration)
    if not note.strip():
        raise Refused("Say in a note how these payloads were recovered.", field="note")
    if not (count := _reconcile(unreleasable(incident).filter(observation__in=observations), clip(actor, 200))):
        raise Refused(
            "Nothing here needs reconciling by hand. If a payload's item can be run again, release that item instead.",
            code="nothing_to_reconcile",
            status=409,
        )
    audit.note(incident.project, actor, "incident.reconcile", incident, reconciled=count, note=clip(note, 1_000))
    return count


def _count(rows: QuerySet[Any]) -> Subquery:
    return Subquery(rows.values(n=Func("pk", function="COUNT", output_field=IntegerField())))


def _reconcile(links: QuerySet[Link], by: str) -> int:
    return links.filter(reconciled_at=None).update(reconciled_at=timezone.now(), reconciled_by=by)
