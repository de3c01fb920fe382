"""Finding a project's integration, incident, dataset or proposal from what a person typed."""

from __future__ import annotations

from typing import TypeVar

from django.db.models import QuerySet

from papayya.core.errors import not_found
from papayya.core.text import identifier, suggestion
from papayya.ledger.lookup import find_by_prefix
from papayya.ledger.models import Project
from replay.repairs.models import Dataset, Incident, Integration, Proposal

Row = TypeVar("Row", Incident, Dataset, Proposal)


def find_integration(project: Project, name: str) -> Integration:
    if found := project.integrations.filter(name=identifier(name, "integration")).first():
        return found
    hint = suggestion(name, project.integrations.values_list("name", flat=True)[:1000])
    step = hint or " `papayya repair observe --healthy FILE` makes one."
    raise not_found(f'No integration is named "{name}".{step}')


def find_incident(project: Project, reference: str) -> Incident:
    return _one(project.incidents.select_related("integration", "project"), reference, "papayya repair list")


def find_dataset(project: Project, reference: str) -> Dataset:
    return _one(Dataset.objects.filter(incident__project=project), reference, "papayya repair show INCIDENT")


def find_proposal(project: Project, reference: str) -> Proposal:
    return _one(Proposal.objects.filter(incident__project=project), reference, "papayya repair show INCIDENT")


def _one(rows: QuerySet[Row], reference: str, lister: str) -> Row:
    return find_by_prefix(rows, reference, str(rows.model._meta.verbose_name), lister)
