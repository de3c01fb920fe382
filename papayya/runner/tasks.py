"""A message says only "look for work". The rows say what there is, so messages may be lost or repeated."""

from __future__ import annotations

from typing import Any

from celery import signals
from django.conf import settings

from papayya.runner import drafts, draining, jobs, queue, workspaces
from papayya.site.celery import WORK, after_commit, app, periodic

SWEEP_SECONDS = min(2, queue.LEASE_SECONDS / 3)


def nudge(delay: float = 0) -> None:
    """Have a worker look for queued items, once the current transaction has committed."""
    after_commit(drain_queues, delay=delay)


# Acknowledged late, or a busy worker would reserve the message that a free one should get. The next sweep replaces one
# that has expired.
@app.task(acks_late=True, expires=30)
def drain_queues(timed: bool = False) -> None:
    """`timed` marks a message that was set for a paced item."""
    if draining.Drainer(recruit=nudge).run() or not timed:  # or else timed messages would pile up
        _wake_when_due()


app.conf.task_routes = {**(app.conf.task_routes or {}), f"{__name__}.drain_queues": {"queue": WORK}}


@periodic(SWEEP_SECONDS)
def sweep() -> None:
    queue.requeue_expired()
    _wake_when_due()


@periodic(600)
def tidy() -> None:
    drafts.discard_abandoned()
    workspaces.remove_abandoned()


def _wake_when_due() -> None:
    if not (soon := jobs.waiting_versions(SWEEP_SECONDS + draining.EARLY_SECONDS)):
        return
    due = 0 if jobs.waiting_versions() else jobs.seconds_until_due(list(soon)) or 0
    after_commit(drain_queues, True, delay=max(0, due - draining.EARLY_SECONDS / 2))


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
    draining.stopping[0] = 1


@signals.worker_process_shutdown.connect
def _on_process_shutdown(**_: Any) -> None:
    workspaces.close_idle()
