"""Taking in observations. Healthy ones teach the expected shape; those that depart from it become evidence."""

from __future__ import annotations

import hashlib
import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import islice

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from papayya.core import jsontext
from papayya.core.repair import payload_shapes, schemas
from papayya.core.repair.samples import sample
from papayya.core.text import clip
from papayya.ledger import audit
from papayya.ledger.models import Project
from papayya.site.celery import after_commit
from replay.repairs import evidence, integrations
from replay.repairs.coverage import KIND
from replay.repairs.lookup import find_integration
from replay.repairs.models import Decision, Incident, Integration, Observation, PayloadShape
from replay.repairs.tasks import check_coverage

CHUNK = 500
_MOST_DIFFERENCES = 20


@dataclass
class Sighting:
    """An observation on its way in."""

    shape: payload_shapes.Shape
    accepted: bool
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    status_code: int | None = None
    object_type: str | None = None
    observed_at: datetime = field(default_factory=timezone.now)
    item: int | None = None


@dataclass
class Receipt:
    integration: Integration
    incident: Incident | None = None
    healthy: int = 0
    failing: int = 0
    matching: int = 0  # sent as failing, but as expected in every way: neither evidence nor kept
    duplicates: int = 0
    differences: list[str] = field(default_factory=list)


@transaction.atomic
def observe(
    project: Project, name: str, sightings: list[Sighting], *, actor: str, approve: bool, open_incident: bool = True
) -> Receipt:
    if not any(sighting.accepted for sighting in sightings):
        find_integration(project, name)
    receipt = Receipt(integration := integrations.locked_or_new(project, name))
    data_paths = integration.contract.data_paths
    for sighting in sightings:
        sighting.shape = payload_shapes.checked(sighting.shape, data_paths)
    approver = clip(actor, 200) if approve else ""
    keep_healthy(integration, [sighting for sighting in sightings if sighting.accepted], approver, receipt)
    failing = keep_failing(
        integration, [sighting for sighting in sightings if not sighting.accepted], approver, receipt
    )
    if failing and open_incident:
        receipt.incident = evidence.link(integration, failing, actor=actor)
    counts = {"healthy": receipt.healthy, "failing": receipt.failing, "approved": approve}
    audit.note(project, actor, "integration.observe", integration, **counts)
    return receipt


@transaction.atomic
def approve_observations(integration: Integration, observations: QuerySet[Observation], *, actor: str) -> int:
    integration = integrations.lock(integration)
    waiting = observations.filter(integration=integration, approved_by="")
    healthy = waiting.filter(accepted=True)
    bodies = PayloadShape.objects.filter(pk__in=healthy.values("shape")).values_list("body", flat=True)
    integrations.learn(integration, map(json.loads, bodies), healthy.count())
    if approved := waiting.update(approved_by=clip(actor, 200)):
        audit.note(integration.project, actor, "observations.approve", integration, approved=approved)
    return approved


def keep_healthy(integration: Integration, sightings: Sequence[Sighting], approver: str, receipt: Receipt) -> None:
    new = _store(integration, sightings, approver, receipt)[1]
    receipt.healthy += len(new)
    if approver:
        integrations.learn(integration, {jsontext.dumps(s.shape): s.shape for s in new}.values(), len(new))


def keep_failing(
    integration: Integration, sightings: Sequence[Sighting], approver: str, receipt: Receipt
) -> dict[int, int | None]:
    """Returns the keys of the observations that depart from what is expected, each with that of its item."""
    if not sightings:
        return {}
    differences = _differences(integration)
    departing, named = [], dict.fromkeys(receipt.differences)
    for sighting in sightings:
        if found := differences(jsontext.dumps(sighting.shape), sighting.status_code, sighting.object_type):
            departing.append(sighting)
            named |= dict.fromkeys(found)
    keys, new = _store(integration, departing, approver, receipt)
    if new and (current := integration.current):
        _mark_proved(current, [keys[sighting.id] for sighting in new])
        after_commit(check_coverage)
    receipt.failing += len(new)
    receipt.matching += len(sightings) - len(departing)
    receipt.differences = list(islice(named, _MOST_DIFFERENCES))
    return {keys[sighting.id]: sighting.item for sighting in departing}


def _mark_proved(current: Decision, keys: list[int]) -> None:
    """More payloads of a kind that the adapter has repaired need no replay, and do not reopen their incident."""
    proved = set(Observation.objects.filter(replayed_with=current, repaired=True).values_list(*KIND).distinct())
    new = Observation.objects.filter(pk__among=keys).values_list("pk", *KIND)
    alike = [key for key, *kind in new if tuple(kind) in proved]
    Observation.objects.filter(pk__among=alike).update(replayed_with=current, repaired=True)


def _differences(integration: Integration) -> Callable[[str, int | None, str | None], list[str]]:
    expected, contract = integrations.expected_of(integration), integration.contract

    @cache
    def of(shape: str, status: int | None, object_type: str | None) -> list[str]:
        faults = schemas.faults(sample(json.loads(shape)), expected)
        found = [fault._replace(at=fault.pattern).sentence("observed") for fault in faults]
        kind = contract.type_mismatches(object_type, "observed") if object_type else []
        return found + contract.status_mismatches(status) + kind

    return of


def _store(
    integration: Integration, sightings: Sequence[Sighting], approver: str, receipt: Receipt
) -> tuple[dict[uuid.UUID, int], list[Sighting]]:
    """The key of each by its id, and those that were new."""

    @cache
    def shape_key(body: str) -> int:
        digest = hashlib.sha256(body.encode()).hexdigest()
        return integration.shapes.get_or_create(digest=digest, defaults={"body": body})[0].pk

    keys: dict[uuid.UUID, int] = {}
    added: list[Sighting] = []
    for start in range(0, len(sightings), CHUNK):
        chunk = {sighting.id: sighting for sighting in sightings[start : start + CHUNK]}
        keys.update(integration.observations.filter(uuid__in=chunk).values_list("uuid", "pk"))
        new = [sighting for id, sighting in chunk.items() if id not in keys]
        rows = Observation.objects.bulk_create(
            Observation(
                integration=integration,
                uuid=sighting.id,
                shape_id=shape_key(jsontext.dumps(sighting.shape)),
                accepted=sighting.accepted,
                status_code=sighting.status_code,
                object_type=sighting.object_type or "",
                observed_at=sighting.observed_at,
                approved_by=approver,
            )
            for sighting in new
        )
        keys.update((row.uuid, row.pk) for row in rows)
        added += new
    receipt.duplicates += len(sightings) - len(added)
    return keys, added
