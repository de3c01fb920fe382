"""Approving and rejecting. The rules take no account of who is asking."""

from __future__ import annotations

import json
import re

from django.db import transaction

from papayya.core import jsontext
from papayya.core.errors import Refused, not_found
from papayya.core.repair.adapters import adapter_text
from papayya.core.repair.vocabulary import version_of
from papayya.core.text import clip
from papayya.ledger import audit
from papayya.site.celery import after_commit
from replay.repairs import datasets, evidence, integrations
from replay.repairs.models import Decision, Integration, Proposal, Replay
from replay.repairs.tasks import check_coverage


def obstacle(proposal: Proposal) -> Refused | None:
    """Why the proposal cannot be approved, if it cannot."""
    try:
        _check_undecided(proposal)
        _check_proved(proposal)
    except Refused as refusal:
        return refusal
    return None


@transaction.atomic
def decide(proposal: Proposal, *, approve: bool, actor: str, note: str = "") -> Decision:
    """Approval merges and deploys nothing. It makes the proposal's adapter the integration's current one."""
    integration = integrations.lock(proposal.incident.integration)
    proposal = Proposal.objects.get(pk=proposal.pk)
    _check_undecided(proposal)
    adapter = ""
    if approve:
        _check_proved(proposal)
        names = {"integration": integration.name, "proposal": str(proposal), "dataset": str(proposal.dataset)}
        adapter = adapter_text(proposal.operations, **names)
    result = {"manifest": json.loads(proposal.dataset.manifest), "candidate": json.loads(proposal.candidate or "null")}
    result |= {replay.role: replay.parsed for replay in proposal.replays.all()}
    result["waiting"] = evidence.waiting_beside(proposal.incident)
    decision = integration.decisions.create(
        proposal=proposal,
        approved=approve,
        actor=clip(actor, 200),
        note=clip(note, 2_000),
        result=jsontext.dumps(result),
        adapter=adapter,
    )
    if approve:
        proved = integration.observations.filter(uuid__in=result["manifest"]["observations"])
        proved.update(replayed_with=decision, repaired=True)
        after_commit(check_coverage)
    action = "proposal.approve" if approve else "proposal.reject"
    audit.note(integration.project, actor, action, proposal, incident=str(proposal.incident))
    return decision


def current_adapter(integration: Integration) -> Decision:
    if decision := integration.current:
        return decision
    raise not_found(f'"{integration}" has no approved adapter. `papayya repair approve PROPOSAL` makes one.')


def file_name(integration: Integration) -> str:
    return (re.sub(r"[^A-Za-z0-9_]+", "-", integration.name)[:80].strip("-") or "payload") + ".adapter.json"


def _check_undecided(proposal: Proposal) -> None:
    if decision := Decision.objects.filter(proposal=proposal).defer("result").first():
        raise _no(
            f"{decision.actor} has {'approved' if decision.approved else 'rejected'} it already.", "already_decided"
        )
    if proposal.state in Proposal.LIVE:
        raise _no("The proposal's replay has not finished. Wait for it, then try again.", "replay_unfinished")


def _check_proved(proposal: Proposal) -> None:
    if proposal.state in (Proposal.State.UNSAFE, Proposal.State.ERROR):
        raise _no(f"The proposal has no complete, safe replay. {proposal.error}", "repair_not_proved")
    replay = proposal.replays.filter(role=Replay.Role.PROPOSED).first()
    passed = replay and replay.parsed["passed"] and replay.parsed["adapter_version"] == version_of(proposal.operations)
    if proposal.state != Proposal.State.PASSED or not passed:
        raise _no("The proposal's replay did not pass, so it cannot be approved. Propose again.", "repair_not_proved")
    if not proposal.operations:
        raise _no("The evidence passes with no repair, so there is no adapter to approve.", "nothing_to_approve")
    if proposal.dataset.digest != proposal.dataset_digest or not datasets.is_intact(proposal.dataset):
        raise _no("The proposal's dataset no longer matches its hashed manifest. Propose again.", "dataset_damaged")
    datasets.check_current(proposal.dataset, proposal.incident)
    current = proposal.incident.integration.current
    if json.loads(proposal.baseline) != (current.file["operations"] if current else []):
        raise _no("Another adapter was approved after this proposal was made. Propose again.", "repair_superseded")


def _no(message: str, code: str) -> Refused:
    return Refused(message, code=code, status=409)
