from __future__ import annotations

import gc
import logging
import re
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from papayya.site import logs

Handler = Callable[[HttpRequest], HttpResponse]
_PLAIN_ID = re.compile(r"[A-Za-z0-9._-]{8,64}")
_PROBES = ("/healthz", "/readyz")
_BYTES_BETWEEN_COLLECTIONS = 8 * 1024 * 1024
logger = logging.getLogger("papayya.requests")


def request_id(respond: Handler) -> Handler:
    """Give every response an `X-Request-Id`: the sender's, when it is a plain token. Log lines carry it too."""

    def middleware(request: HttpRequest) -> HttpResponse:
        sent = request.META.get("HTTP_X_REQUEST_ID", "")
        id = request.META["HTTP_X_REQUEST_ID"] = sent if _PLAIN_ID.fullmatch(sent) else uuid.uuid4().hex
        started, outer = time.perf_counter(), logs.request_id.set(id)
        try:
            response = respond(request)
            response["X-Request-Id"] = id
            if logger.isEnabledFor(logging.INFO):
                _log(request, response, time.perf_counter() - started)
        finally:
            logs.request_id.reset(outer)
        return response

    return middleware


def probes(respond: Handler) -> Handler:
    """A load balancer asks by address, which is not among the allowed hosts."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info in _PROBES:
            request.resolver_match = resolve(request.path_info)
            return request.resolver_match.func(request)
        return respond(request)

    return middleware


def _log(request: HttpRequest, response: HttpResponse, seconds: float) -> None:
    """The route and not the path, which may hold an `item_id`."""
    route = f"/{request.resolver_match.route}" if request.resolver_match else None
    fields = {"method": request.method, "route": route, "status": response.status_code, "ms": round(seconds * 1000, 1)}
    if key := getattr(request, "auth", None):
        fields |= {"project": key.project.name, "actor": f"key:{key.name}"}
    logger.info("request", extra={"fields": fields})


def tidy_memory(respond: Handler) -> Handler:
    """A finished request is a cycle that holds its bodies, and the collector counts objects, not bytes."""
    moved = 0

    def middleware(request: HttpRequest) -> HttpResponse:
        nonlocal moved
        if moved > _BYTES_BETWEEN_COLLECTIONS:
            moved = 0
            gc.collect()
        with ExitStack() as vars(request)["until_answered"]:  # see `api.bodies`
            response = respond(request)
        moved += getattr(request, "body_bytes", 0) + (0 if response.streaming else len(response.content))
        return response

    return middleware
