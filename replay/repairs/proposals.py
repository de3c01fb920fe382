"""Requesting a proposal. Its dataset is fixed first, so no candidate can have a part in what is expected."""

from __future__ import annotations

from typing import Any

from django.db import transaction
from django.utils import timezone

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.repair.vocabulary import MOST_BYTES, operations_of
from papayya.core.text import clip
from papayya.ledger import audit
from papayya.site.celery import after_commit
from replay.repairs import datasets
from replay.repairs.models import Dataset, Incident, Proposal
from replay.repairs.tasks import replay_proposal


def propose(
    incident: Incident, *, actor: str, candidate: Any = None, choices: Any = None, dataset: Dataset | None = None
) -> Proposal:
    """With no `candidate`, Papayya derives one. An unsafe one is kept for the record, and never run."""
    fields = {} if candidate is None else _submitted(candidate)
    if dataset is None:
        dataset = datasets.prepare(incident, actor=actor, choices=choices)
    elif choices:
        raise Refused("A dataset already contains its choices. Give either a dataset or choices.")
    else:
        datasets.check_current(dataset, incident)
    with transaction.atomic():
        current = incident.integration.current
        proposal = incident.proposals.create(
            dataset=dataset,
            dataset_digest=dataset.digest,
            baseline=jsontext.dumps(current.file["operations"] if current else []),
            requested_by=clip(actor, 200),
            **fields,
        )
        audit.note(incident.project, actor, "proposal.request", proposal, incident=str(incident))
        if proposal.state == Proposal.State.QUEUED:
            after_commit(replay_proposal, proposal.pk)
    return proposal


def _submitted(candidate: Any) -> dict[str, Any]:
    jsontext.check_depth(candidate, 50)
    if len(text := jsontext.dumps(candidate)) > MOST_BYTES:
        raise Refused(f"A candidate is at most {MOST_BYTES // 1024} KiB of JSON.", code="too_large", status=413)
    try:
        return {"submitted": True, "candidate": jsontext.dumps(operations_of(candidate))}
    except Refused as error:
        unsafe = {"state": Proposal.State.UNSAFE, "error_code": error.code, "error": error.message}
        return {"submitted": True, "candidate": text, "finished_at": timezone.now(), **unsafe}
