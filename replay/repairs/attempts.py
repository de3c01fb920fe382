"""Replaying a proposal under an expiring claim. Each result is saved as it comes, and only while the claim holds."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.repair import judging, sources, vocabulary
from papayya.ledger import audit, claims
from replay.repairs import datasets, sandbox
from replay.repairs.models import Dataset, Proposal, Replay

CLAIM_SECONDS = 30
MOST_ATTEMPTS = 3
_AGAIN = "Request a new proposal."
ERRORS = {
    "attempts_exhausted": f"The replay was interrupted {MOST_ATTEMPTS} times. Look at the workers' logs. {_AGAIN}",
    "nothing_to_resume": f"The run was interrupted before it had saved a candidate. {_AGAIN}",
    "execution_interrupted_by_rollback": f"The run was ended for a rollback of Papayya. {_AGAIN}",
    "dataset_damaged": f"The dataset no longer matches its hashed manifest. {_AGAIN}",
}
_RESUMABLE = Q(state=Proposal.State.QUEUED) | Q(state=Proposal.State.RUNNING, attempts__lt=MOST_ATTEMPTS) & ~Q(
    candidate=""
)


class _ClaimLost(Exception):
    pass


def waiting() -> QuerySet[Proposal]:
    return claims.claimable(Proposal.objects.filter(_RESUMABLE))


def end_hopeless() -> None:
    interrupted = claims.expired(Proposal.objects.filter(state=Proposal.State.RUNNING))
    _end(interrupted.filter(candidate=""), "nothing_to_resume")
    _end(interrupted.filter(attempts__gte=MOST_ATTEMPTS), "attempts_exhausted")


@transaction.atomic
def end_for_rollback() -> int:
    running = Proposal.objects.filter(state=Proposal.State.RUNNING)
    for proposal in running.select_related("incident__project"):
        audit.note(proposal.incident.project, audit.SYSTEM, "proposal.interrupt", proposal)
    return _end(running, "execution_interrupted_by_rollback")


def _end(proposals: QuerySet[Proposal], code: str) -> int:
    ending = {"state": Proposal.State.ERROR, "error_code": code, "error": ERRORS[code], "finished_at": timezone.now()}
    return proposals.update(**claims.UNCLAIMED, **ending)


class Attempt:
    def __init__(self, key: int) -> None:
        self.row, self.token = Proposal.objects.filter(pk=key), uuid.uuid4()
        self.held = self.row.filter(claim_token=self.token)

    def claim(self) -> bool:
        return bool(claims.claim(self.row.filter(_RESUMABLE), self.token, CLAIM_SECONDS, state=Proposal.State.RUNNING))

    def run(self) -> None:
        with suppress(_ClaimLost, ObjectDoesNotExist):  # declaring data keys may delete the proposal
            try:
                self._run(self.row.get())
            except Refused as error:  # a derived candidate is held to the vocabulary like any other
                self._finish(Proposal.State.ERROR, error_code=error.code, error=error.message)

    def _run(self, proposal: Proposal) -> None:
        baseline = json.loads(proposal.baseline)
        if not proposal.candidate:
            derived = sources.derive(json.loads(self._dataset(proposal).manifest)["sources"], baseline)
            proposal.candidate = jsontext.dumps(derived)
            if not self.held.update(candidate=proposal.candidate):
                raise _ClaimLost
        passed = dict(proposal.replays.values_list("role", "passed"))
        for role, operations in ((Replay.Role.PROPOSED, proposal.operations), (Replay.Role.CURRENT, baseline)):
            if role not in passed:
                report = self._replay(self._dataset(proposal).parsed, vocabulary.operations_of(operations), baseline)
                passed[role] = report["passed"]
                with transaction.atomic():
                    self._renew()
                    proposal.replays.create(role=role, passed=report["passed"], report=jsontext.dumps(report))
        self._finish(Proposal.State.PASSED if passed[Replay.Role.PROPOSED] else Proposal.State.FAILED)

    def _dataset(self, proposal: Proposal) -> Dataset:
        dataset = Dataset.objects.get(pk=proposal.dataset_id)
        if dataset.digest != proposal.dataset_digest or not datasets.is_intact(dataset):
            raise Refused(ERRORS["dataset_damaged"], code="dataset_damaged")
        return dataset

    def _replay(self, content: dict[str, Any], operations: list[Any], baseline: list[Any]) -> dict[str, Any]:
        outcomes = sandbox.run(vocabulary.compiled(operations), judging.inputs_of(content))
        return judging.report(content, operations, baseline, self._renewing(outcomes))

    def _renewing(self, outcomes: Iterator[judging.Outcome]) -> Iterator[judging.Outcome]:
        renewed = time.monotonic()
        for outcome in outcomes:
            if time.monotonic() - renewed > CLAIM_SECONDS / 6:
                self._renew()
                renewed = time.monotonic()
            yield outcome

    def _renew(self) -> None:
        if not claims.renew(self.row, self.token, CLAIM_SECONDS):
            raise _ClaimLost

    def _finish(self, state: str, **fields: str) -> None:
        claims.let_go(self.row, self.token, state=state, finished_at=timezone.now(), **fields)
