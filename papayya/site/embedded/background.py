"""A Celery worker and beat as threads of the web process, which is the only one that can reach a broker in memory."""

from __future__ import annotations

import logging
import os
import queue
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from celery import signals
from celery.beat import Service
from celery.concurrency.base import BasePool, apply_target

from papayya.site.celery import UPKEEP, WORK, app

THREADS = {WORK: 8, UPKEEP: 4}
logger = logging.getLogger(__name__)


class Lanes(BasePool):
    """Each queue has threads of its own, so a sweep never waits behind users' code.

    They are daemons: stopping waits for no task, and whatever a task had claimed is claimed again.
    """

    signal_safe = False
    body_can_be_buffer = True

    def on_start(self) -> None:
        self._waiting: dict[str, queue.SimpleQueue[Callable[[], None]]] = {}
        for lane, threads in THREADS.items():
            self._waiting[lane] = queue.SimpleQueue()
            for _ in range(threads):
                _keep_running(lane, partial(self._serve, lane))

    def on_apply(
        self, target: Any, args: Any, kwargs: Any, callback: Any = None, accept_callback: Any = None, **_: Any
    ) -> None:
        _name, _id, request, *_message = args
        lane = WORK if request["delivery_info"]["routing_key"] == WORK else UPKEEP
        self._waiting[lane].put(partial(apply_target, target, args, kwargs, callback, accept_callback))

    def _serve(self, lane: str) -> None:
        while True:
            task = self._waiting[lane].get()
            try:
                task()
            except BaseException:
                logger.exception("A task on the %s queue raised an exception.", lane)


def start_background() -> None:
    sys.setswitchinterval(0.0001)  # a thread waits this long for a busy one at each row that it reads from SQLite
    app.set_default()  # Celery's current app is otherwise known only to the thread that made it
    worker = app.WorkController(
        pool_cls=Lanes,
        concurrency=sum(THREADS.values()),
        prefetch_multiplier=0,  # no limit: a limit would be shared, and a full lane would hold up the other
        use_eventloop=False,
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    _keep_running("worker", worker.start)
    _keep_running("beat", Service(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler).start)
    # Beat would wait out a whole interval first, and the last run may have left work behind.
    for entry in app.conf.beat_schedule.values():
        app.tasks[entry["task"]].apply_async(**entry["options"])


def tidy_up_after_background() -> None:
    """Tell the apps what an ordinary worker tells them when one of its processes ends."""
    signals.worker_process_shutdown.send(sender=None, pid=os.getpid(), exitcode=0)


def _keep_running(name: str, part: Callable[[], None]) -> None:
    """If the part ends, so does the server: one that accepts work and never does it would fail silently."""

    def run() -> None:
        try:
            part()
        finally:
            logger.critical("The %s thread ended, so the server stops.", name, exc_info=True)
            os._exit(1)

    threading.Thread(target=run, name=name, daemon=True).start()
