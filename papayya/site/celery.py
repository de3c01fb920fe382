"""The Celery app. Rows hold the work and a message is only a nudge, so losing the broker loses nothing.

Two queues keep sweeps and scans from waiting behind users' code: `WORK` for tasks that may run for minutes, and
`UPKEEP`, the default, for the rest. A worker started without `-Q` serves both.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from celery import Celery
from django.db import transaction
from kombu import Queue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "papayya.site.settings")

from django.conf import settings

WORK, UPKEEP = "work", "upkeep"
REDIS_OPTIONS = {
    "global_keyprefix": settings.BROKER_PREFIX,
    "max_retries": 1,
    # Sweeps replace lost messages. Kombu's own record of unacknowledged ones can end a worker when Redis restarts.
    "ack_emulation": False,
}

app = Celery("papayya")
_in_memory = settings.CELERY_BROKER_URL.startswith("memory:")
app.conf.update(
    broker_url="memory://localhost/" if _in_memory else settings.CELERY_BROKER_URL,  # kombu warns without a host
    broker_transport_options={"polling_interval": 0.05} if _in_memory else REDIS_OPTIONS,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_publish_retry=False,  # the next sweep is the retry
    task_ignore_result=True,
    task_queues=[Queue(UPKEEP), Queue(WORK)],
    task_default_queue=UPKEEP,
    worker_prefetch_multiplier=4 if _in_memory else 1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={},
)
app.autodiscover_tasks(lambda: settings.OUR_APPS)


def periodic(seconds: float, **options: Any) -> Callable[[Callable[[], Any]], Any]:
    """Declare a task that beat sends every `seconds`. One that waited out its turn is dropped, as the next is due."""

    def declare(function: Callable[[], Any]) -> Any:
        task = app.task(**options)(function)
        name = f"{function.__module__}.{function.__name__}"
        app.conf.beat_schedule[name] = {"task": name, "schedule": seconds, "options": {"expires": max(seconds, 30)}}
        return task

    return declare


def after_commit(task: Any, *args: Any, delay: float = 0) -> None:
    """Send `task` once the rows that it is about are visible. If the broker is down, they wait for a sweep."""

    def send() -> None:
        task.apply_async(args, countdown=delay or None)

    transaction.on_commit(send, robust=True)
