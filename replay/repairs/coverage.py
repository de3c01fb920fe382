"""Whether the current adapter repairs the payloads that joined an incident after its approval."""

from __future__ import annotations

import json
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from papayya.core.repair import fixtures, judging, vocabulary
from replay.repairs import evidence, sandbox
from replay.repairs.models import Decision, Incident, Link, Observation, PayloadShape

KIND = ("shape", "status_code", "object_type")  # all that a replay knows of an observation
_KINDS_A_TURN = 200
_KINDS_FOR_CONTEXT = 50


def unchecked(incident: Incident, current: Decision | None) -> QuerySet[Observation]:
    return evidence.observations_of(incident).exclude(replayed_with=current)


def check_next() -> bool:
    """Replay the current adapter on some of what it has not been run on. False if nothing is left."""
    approved = Incident.objects.filter(pk__in=Decision.objects.filter(approved=True).values("proposal__incident"))
    missing = Link.objects.filter(incident=OuterRef("pk"), reconciled_at=None)
    for incident in approved.filter(Q(has_snapshot=False) | Exists(missing)).select_related("integration"):
        current, expected = incident.integration.current, incident.integration.expected
        if current and expected is not None and (kinds := _kinds(unchecked(incident, current), _KINDS_A_TURN)):
            for kind, passed in zip(kinds, _passes(incident, current, expected, kinds), strict=True):
                alike = unchecked(incident, current).filter(**dict(zip(KIND, kind, strict=True)))
                alike.update(replayed_with=current, repaired=passed)
            return True
    return False


def _passes(incident: Incident, current: Decision, expected: Any, kinds: list[Any]) -> list[bool]:
    """Sources are traced beside shapes that were proved, so that a field which those explain raises no question."""
    proved = evidence.observations_of(incident, missing=False).filter(repaired=True, replayed_with=current)
    every = _kinds(proved, _KINDS_FOR_CONTEXT) + kinds
    bodies = dict(PayloadShape.objects.filter(pk__in=[kind[0] for kind in every]).values_list("pk", "body"))
    found = [fixtures.Evidence("", bodies[shape], status, False, kind or None) for shape, status, kind in every]
    content = fixtures.build(found, expected, incident.integration.contract, json.loads(incident.choices))
    operations = current.file["operations"]
    outcomes = sandbox.run(vocabulary.compiled(operations), judging.inputs_of(content))
    results = judging.report(content, operations, operations, outcomes)["results"]
    return [result["passed"] for result in results[-len(kinds) :]]


def _kinds(observations: QuerySet[Observation], most: int) -> list[Any]:
    return list(observations.order_by("shape").values_list(*KIND).distinct()[:most])
