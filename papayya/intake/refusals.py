"""Counting what was sent and not stored. A sender seldom shows its errors to anyone, so the admin does."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db import DatabaseError
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from papayya.core.text import clip
from papayya.intake.models import Refusal
from papayya.ledger.models import Project
from papayya.site.middleware import Handler

KEPT = timedelta(days=7)
UNREAD = "not_understood"
HARMLESS = ("not_served",)  # an OpenTelemetry SDK sends logs and metrics unasked
_RECORDING = ("/v1/", "/api/v1/ingest/", "/api/v1/signals/", "/api/v1/otlp/import/")
_SIGNALS_OF_OTLP = ("/v1/logs", "/v1/metrics")
_RETRIED = 429


def count_refusals(respond: Handler) -> Handler:
    """Middleware. It reads a response's `data`: an `error`, or the parts of a batch that were `rejected`."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        if request.method in ("POST", "PATCH") and request.path_info.startswith(_RECORDING):
            causes = list(_causes(request, response))
            messages = dict(causes)
            with contextlib.suppress(DatabaseError):  # the sender's answer matters more than the count
                for code, count in Counter(code for code, _ in causes).items():
                    _count(request, code, count, messages[code])
        return response

    return middleware


def recent(project: Project) -> list[dict[str, Any]]:
    """By route and cause, the latest first. Requests with no valid key belong to no project, and every one has them."""
    rows = Refusal.objects.filter(Q(project=project) | Q(project=None), last_at__gte=timezone.now() - KEPT)
    found: dict[tuple[str, str], Any] = {}
    for row in rows.order_by("-last_at").values("route", "code", "count", "last_at", "last_message", "last_key"):
        found.setdefault((row["route"], row["code"]), row | {"count": 0})["count"] += row["count"]
    return list(found.values())


def forget_old() -> None:
    Refusal.objects.filter(last_at__lt=timezone.now() - KEPT).delete()


def _causes(request: HttpRequest, response: Any) -> Iterator[tuple[str, str]]:
    data = getattr(response, "data", None)
    if request.path_info in _SIGNALS_OF_OTLP:
        yield "not_served", "Only traces are received. Message content must be in the attributes or events of spans."
    elif response.status_code == 404 and not request.resolver_match:
        yield "not_found", "There is no such route. OpenTelemetry traces go to /v1/traces."
    elif type(data) is dict and response.status_code < 500 and response.status_code != _RETRIED:
        for cause in [data["error"]] if response.status_code >= 400 else data.get("rejected", ()):
            yield cause["code"], cause["message"]


def _count(request: HttpRequest, code: str, count: int, message: str) -> None:
    """Nothing that a sender chooses is part of a row's identity, so the rows are few."""
    key, now, match = getattr(request, "auth", None), timezone.now(), request.resolver_match
    other = request.path_info if request.path_info in _SIGNALS_OF_OTLP else "an unknown path"
    route = f"/{match.route}".replace("<uuid:id>", "ID") if match else other
    which = {"project_id": key.project_id if key else None, "day": now.date(), "route": route, "code": code}
    last = {"last_at": now, "last_message": clip(str(message), 500), "last_key": key.name if key else ""}
    first = Refusal.objects.filter(**which).order_by("pk").values("pk")[:1]  # two requests may each have made a row
    if not Refusal.objects.filter(pk__in=first).update(count=F("count") + count, **last):
        Refusal.objects.create(**which, **last, count=count)
