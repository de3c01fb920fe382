"""`/readyz`: whether this process can take records. A silent queue is told and does not fail it, since the work is
kept in rows until a worker is back."""

from __future__ import annotations

import logging
from functools import cache

from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone

from papayya.operations.models import Heartbeat
from papayya.site.celery import UPKEEP, WORK

HEARTBEAT_SECONDS = 15
_SILENT_SECONDS = 120
logger = logging.getLogger(__name__)


def readyz(request: HttpRequest) -> HttpResponse:
    try:
        if not known_migrations() <= set(MigrationRecorder(connection).applied_migrations()):
            return _not_ready("The database has migrations to apply. Run `papayya manage migrate`.")
        ages = heartbeat_ages()
    except Error:
        logger.warning("The database did not answer.", exc_info=True)
        return _not_ready("The database did not answer. The log has the cause.")
    queues = {name: "ok" if ages.get(name, _SILENT_SECONDS) < _SILENT_SECONDS else "silent" for name in (WORK, UPKEEP)}
    return JsonResponse({"ok": True, "queues": queues})


def heartbeat_ages() -> dict[str, float]:
    now = timezone.now()
    return {beat.queue: (now - beat.at).total_seconds() for beat in Heartbeat.objects.all()}


@cache
def known_migrations() -> frozenset[tuple[str, str]]:
    return frozenset(MigrationLoader(None).graph.nodes)


def _not_ready(message: str) -> HttpResponse:
    return JsonResponse({"ok": False, "error": {"code": "not_ready", "message": message}}, status=503)
