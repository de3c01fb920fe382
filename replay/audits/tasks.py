from __future__ import annotations

import contextlib
import logging
import time
import uuid
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.utils import timezone

from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.evidence.audit import auditing
from papayya.evidence.format import archives
from papayya.evidence.format.opening import only_run_in
from papayya.evidence.replay import criteria
from papayya.ledger import audit, claims
from papayya.site.celery import WORK, after_commit, app, periodic
from replay.audits.models import Correction, SealedRun

MOST_ATTEMPTS = 3
_CLAIM_SECONDS = 600
_TURN_SECONDS = 10
logger = logging.getLogger(__name__)
app.conf.task_routes = {**(app.conf.task_routes or {}), f"{__name__}.audit_sealed_runs": {"queue": WORK}}


@periodic(30)
def audit_sealed_runs() -> None:
    """Audit what is queued. Keeping a run asks for this at once; beat's turn is the sweep."""
    deadline = time.monotonic() + _TURN_SECONDS
    queued = SealedRun.objects.filter(state=SealedRun.State.QUEUED).order_by("pk")
    while won := claims.claim(queued, token := uuid.uuid4(), _CLAIM_SECONDS):
        for run in SealedRun.objects.filter(pk__in=won):
            result: dict[str, Any] = _attempt(run) | {"audited_at": timezone.now()}
            links = result.pop("links", [])
            with transaction.atomic():
                if claims.let_go(SealedRun.objects.filter(pk=run.pk), token, **result):
                    # An update, so that a comparison with a run that was purged meanwhile is not stored.
                    Correction.objects.bulk_update(links, ["recovered", "unrelated", "recovery_text"])
                    audit.note(run.project, audit.SYSTEM, f"sealed_run.{result['state']}", run.uuid)
        if time.monotonic() > deadline:
            after_commit(audit_sealed_runs)
            return


def _attempt(run: SealedRun) -> dict[str, Any]:
    try:
        if run.attempts > MOST_ATTEMPTS:
            raise Refused(f"The worker stopped during each of {MOST_ATTEMPTS} audits. Download it and audit it there.")
        return _audit(run)
    except Refused as refusal:
        error = refusal.message
    except Exception as fault:
        logger.exception("The sealed run %s could not be audited.", run.uuid)
        error = f"The audit raised {type(fault).__name__}. The server's log has the details."
    return {"state": SealedRun.State.UNAUDITED, "error": error, "boundary": "", "report_text": ""}


def _audit(run: SealedRun) -> dict[str, Any]:
    with _examined(run) as examined:
        report = auditing.audit(examined, run.policy)
        state = "passed" if report["ok"] else "quarantined" if report["quarantined"] else "failed"
        result = {"state": state, "boundary": report["boundary"] or "", "report_text": jsontext.dumps(report)}
        links = list(run.corrects.select_related("old").defer("old__report_text"))
        for link in links:
            with _examined(link.old) as old:
                recovery = criteria.recovery(examined, report, old)
            link.recovered, link.unrelated = recovery["ok"], bool(recovery["unrelated"])
            link.recovery_text = jsontext.dumps(recovery)
    return result | {"links": links}


@contextlib.contextmanager
def _examined(run: SealedRun) -> Iterator[auditing.Examined]:
    restore = "Restore it from a backup, or upload it again."
    try:
        stream = run.archive.open("rb")
    except OSError:
        raise Refused(f'The archive of "{run}" is not in the storage that this worker sees. {restore}') from None
    with stream, archives.unpacked(stream, run.name) as root:
        folder = only_run_in(root, run.name)
        if folder.digest() != run.digest:
            raise Refused(f'The archive of "{run}" has changed in storage since it was kept. {restore}')
        yield auditing.Examined(folder, run.known_manifest)
