"""The states of a release, and the moves between them. `docs/releases.md` draws the machine.

Callers hold the release's row lock, and save it.
"""

from __future__ import annotations

from typing import Any

from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.ledger import audit
from papayya.runner.models import Job
from replay.releases.models import Release

State = Release.State
MOVES = {
    "pause": ({State.RUNNING}, State.PAUSED),
    "resume": ({State.PAUSED}, State.RUNNING),
    "cancel": ({State.RUNNING, State.PAUSED}, State.CANCELLING),
    "settle": ({State.CANCELLING}, State.CANCELLED),
    "finish": ({State.RUNNING, State.PAUSED}, State.FINISHED),
}
ENDED = (State.FINISHED, State.CANCELLED)

release_moved = Signal()  # with `release`, inside the transaction


def move(release: Release, name: str, actor: str, *, code: str = "", reason: str = "", **detail: Any) -> None:
    allowed, target = MOVES[name]
    if release.state not in allowed:
        raise Refused(
            f"Release {release} is {release.state}; only one that is {' or '.join(sorted(allowed))} can {name}.",
            code="wrong_state",
            status=409,
            state=release.state,
        )
    release.state, release.pause_code, release.pause_reason = target, code, reason
    if target in (State.PAUSED, State.CANCELLING):
        # Running items are held too, so that one whose worker dies does not start again.
        unfinished(release).filter(held=False).update(held=True, not_before=None)
        release.pauses += target == State.PAUSED
    elif target == State.RUNNING:
        release.in_flight = unfinished(release).filter(lease__isnull=False).update(held=False)
        release.frontier = 0
    else:
        release.ended_at = timezone.now()
    audit.note(release.project, actor, f"release.{name}", release, **({"reason": reason} if reason else {}), **detail)
    release_moved.send(Release, release=release)


def unfinished(release: Release) -> QuerySet[Job]:
    return Job.objects.filter(run=release.run_id)
