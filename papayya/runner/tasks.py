"""A message says only "look for work". The rows say what there is, so messages may be lost or repeated."""

from __future__ import annotations

import mmap
import time
from typing import Any

from celery import signals
from django.conf import settings

from papayya.runner import cancelling, drafts, queue, workspaces
from papayya.sdk.executor.drain import drain
from papayya.site.celery import WORK, after_commit, app, periodic

SWEEP_SECONDS = min(5, queue.LEASE_SECONDS / 3)
SLICE_SECONDS = 10.0  # after this, a version gives way to one that waits
_TASK_SECONDS = 600.0
_EARLY_SECONDS = 1.0  # a version is taken this long before its paced item is due

_stopping = mmap.mmap(-1, 1)  # shared memory, so that the forked processes of a prefork worker see it too


def nudge(delay: float = 0) -> None:
    """Have a worker look for queued items, once the current transaction has committed."""
    after_commit(drain_queues, delay=delay)


@app.task
def drain_queues(timed: bool = False) -> None:
    """Take the waiting versions in turn. `timed` marks a message that was set for a paced item."""
    until, last = time.monotonic() + _TASK_SECONDS, 0
    while not _stopping[0] and time.monotonic() < until and (waiting := queue.waiting_versions(_EARLY_SECONDS)):
        turn = next((pk for pk in waiting if pk > last), waiting[0])
        if lease := queue.Lease.take(turn):
            if len(waiting) > 1:
                nudge()
            _drain(lease, until)
            last = turn
    if last or not timed:  # a timed message that found nothing sets no other, or they would pile up
        _wake_when_due()


app.conf.task_routes = {**(app.conf.task_routes or {}), f"{__name__}.drain_queues": {"queue": WORK}}


@periodic(SWEEP_SECONDS)
def sweep() -> None:
    queue.requeue_expired()
    cancelling.cancel_returned()
    _wake_when_due()


@periodic(600)
def tidy() -> None:
    drafts.discard_abandoned()
    workspaces.remove_abandoned()


def _wake_when_due() -> None:
    if not (soon := queue.waiting_versions(SWEEP_SECONDS + _EARLY_SECONDS)):
        return
    due = 0 if queue.waiting_versions() else queue.seconds_until_due(soon) or 0
    after_commit(drain_queues, True, delay=max(0, due - _EARLY_SECONDS / 2))


def _drain(lease: queue.Lease, until: float) -> None:
    look_at = time.monotonic() + SLICE_SECONDS

    def should_stop() -> bool:
        nonlocal look_at
        now = time.monotonic()
        if now > look_at:
            look_at = now + 1
            if queue.waiting_versions():
                return True
        return bool(_stopping[0]) or now > until

    try:
        with workspaces.executor_for(lease.version) as executor:
            drain(lease, executor, should_stop=should_stop)
    finally:
        lease.end()


@signals.worker_init.connect
def _on_init(**_: Any) -> None:
    workspaces.remove_abandoned()
    if settings.CELERY_BROKER_URL.startswith("memory:"):  # this is the only worker, so every earlier lease is void
        queue.expire_all()


@signals.worker_ready.connect
def _on_ready(**_: Any) -> None:
    sweep.delay()


@signals.worker_shutting_down.connect
def _on_shutting_down(**_: Any) -> None:
    """Started items finish; the rest stay queued for another worker."""
    _stopping[0] = 1


@signals.worker_process_shutdown.connect
def _on_process_shutdown(**_: Any) -> None:
    workspaces.close_idle()
