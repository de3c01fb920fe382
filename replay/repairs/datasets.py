"""Datasets: built from all of an incident's missing, approved evidence, and never changed."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict
from typing import Any

from django.db import transaction

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.repair import choices as choosing
from papayya.core.repair import fixtures
from papayya.core.repair.addresses import parse, spell
from papayya.ledger import audit
from replay.repairs import evidence, integrations
from replay.repairs.models import Dataset, Incident, Observation, PayloadShape

MOST_FIXTURES = 1_000


def prepare(incident: Incident, *, actor: str, choices: Any = None) -> Dataset:
    """The dataset for the evidence as it is now. One that exists already is used again."""
    chosen = choosing.updated(json.loads(incident.choices), {} if choices is None else choices)
    observations = current_evidence(incident)
    basis = _basis(incident, observations, chosen)
    dataset = _intact(incident, basis) or _build(incident, observations, chosen, basis)
    _check_taken(dataset, choices or {})
    with transaction.atomic():
        if integrations.lock(incident.integration).declared != incident.integration.declared:
            raise _changed()  # it may hold keys that have just been declared to be data
        if dataset.pk is None and not (dataset := _intact(incident, basis) or dataset).pk:
            dataset.save()
            audit.note(incident.project, actor, "dataset.build", dataset, fixtures=dataset.evidence_count)
        if (text := jsontext.dumps(chosen)) != incident.choices:
            incident.choices = text
            incident.save(update_fields=["choices"])
            audit.note(incident.project, actor, "incident.choose", incident, paths=list(chosen))
    return dataset


def current_evidence(incident: Incident) -> list[Observation]:
    approved = evidence.observations_of(incident).exclude(approved_by="")
    found = list(approved.order_by("pk")[: MOST_FIXTURES + 1])
    if len(found) > MOST_FIXTURES:
        total = approved.count()
        raise Refused(
            f"The incident has {total:,} missing links, and a replay takes at most {MOST_FIXTURES:,}. A sample would "
            "not prove the rest, so nothing was created. Reconcile some links, then propose again.",
            code="replay_evidence_capacity_exceeded",
            status=409,
            limit=MOST_FIXTURES,
            total=total,
        )
    return found


def check_current(dataset: Dataset, incident: Incident) -> None:
    if dataset.basis != _basis(incident, current_evidence(incident), json.loads(incident.choices)):
        raise _changed()


def _changed() -> Refused:
    return Refused(
        "The evidence, the expected shape or a choice has changed since this dataset was built. "
        "Request a new proposal without choosing a dataset, and a fresh one is built.",
        code="replay_evidence_snapshot_changed",
        status=409,
    )


def is_intact(dataset: Dataset) -> bool:
    if _sha256(dataset.manifest) != dataset.digest:
        return False
    manifest = json.loads(dataset.manifest)
    stated = [manifest[key] for key in ("dataset", "incident", "basis", "evidence_count", "content_sha256")]
    return stated == [
        str(dataset),
        str(dataset.incident),
        dataset.basis,
        dataset.evidence_count,
        _sha256(dataset.content),
    ]


def _intact(incident: Incident, basis: str) -> Dataset | None:
    dataset = incident.datasets.filter(basis=basis).order_by("-pk").first()
    usable = dataset and is_intact(dataset) and json.loads(dataset.manifest)["version"] == fixtures.DATASET_VERSION
    return dataset if usable else None


def _basis(incident: Incident, observations: list[Observation], choices: choosing.Choices) -> str:
    integration = incident.integration
    ids = [str(observation.uuid) for observation in observations]
    return jsontext.digest([str(incident), ids, integration.expected, asdict(integration.contract), choices])


def _build(incident: Incident, observations: list[Observation], choices: choosing.Choices, basis: str) -> Dataset:
    if not observations:
        waiting = evidence.observations_of(incident).exists()
        step = "Approve its evidence first." if waiting else "Every link is reconciled, so nothing is left to repair."
        raise Refused(f"The incident has no missing, approved evidence. {step}", code="no_evidence", status=409)
    integration, contract = incident.integration, incident.integration.contract
    bodies = dict(PayloadShape.objects.filter(pk__in={o.shape_id for o in observations}).values_list("pk", "body"))
    found = [
        fixtures.Evidence(str(o.uuid), bodies[o.shape_id], o.status_code, o.accepted, o.object_type or None)
        for o in observations
    ]
    content = fixtures.build(found, integrations.expected_of(integration), contract, choices)
    dataset = Dataset(incident=incident, basis=basis, evidence_count=len(found), content=jsontext.dumps(content))
    dataset.manifest = jsontext.dumps(
        {
            "version": fixtures.DATASET_VERSION,
            "dataset": str(dataset),
            "incident": str(incident),
            "integration": integration.name,
            "evidence": "snapshot" if incident.has_snapshot else "timeline",
            "evidence_count": len(found),
            "redaction_policy": {
                "name": "shapes_only",
                "data_keys": contract.data_keys,
                "object_type_path": contract.object_type_path,
            },
            "sources": content["sources"],
            "unresolved": content["unresolved"],
            "observations": [entry.observation for entry in found],
            "basis": basis,
            "content_sha256": _sha256(dataset.content),
        }
    )
    dataset.digest = _sha256(dataset.manifest)
    return dataset


def _check_taken(dataset: Dataset, choices: dict[str, Any]) -> None:
    sourced = {source["path"] for source in json.loads(dataset.manifest)["sources"] if source["why"] == choosing.CHOSEN}
    for path in (spell(parse(text)) for text, choice in choices.items() if choice is not None):
        if path not in sourced:
            raise Refused(
                f"The choice for {path} cannot be used. The path must be an expected one that the failing payloads "
                "lack. Its source must be a path that they have, with a type that converts or a table of values.",
                code="bad_choice",
            )


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
