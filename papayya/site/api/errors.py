"""Every error of the API has one form: `{"error": {"code", "message", ...}}`."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import is_valid_path
from django.views import defaults
from rest_framework import exceptions, views
from rest_framework.response import Response

from papayya.core.errors import Refused
from papayya.core.messages import Message, as_parameter, worded
from papayya.site import reads

logger = logging.getLogger(__name__)


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    error = reads.too_slow(error) or error
    if isinstance(error, Refused):
        body = error.as_json()
        if isinstance(error.message, Message):
            body |= {"message": worded(error.message, as_parameter), "message_parts": error.message.parts}
        return Response({"error": body}, status=error.status)
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database failed.", exc_info=error)
        cause = "The server's disk is full" if "disk is full" in str(error) else "The database did not answer"
        message = f"{cause}. Tell whoever runs the server, and send the request again once it is fixed."
        return Response({"error": {"code": "unavailable", "message": message}}, 503, headers={"Retry-After": "1"})
    response = views.exception_handler(error, context)
    if response is None:
        return None
    if isinstance(error, exceptions.ValidationError):
        body = {"code": "invalid", "message": " ".join(_sentences(error.detail))}
    elif response.status_code == 404:
        body = {"code": "not_found", "message": "This project has nothing with that id. Check the id and the key."}
    else:
        body = {"code": response.data["detail"].code, "message": str(response.data["detail"])}
    response.data = {"error": body}
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request is malformed, or names an unknown host. Add the host to the server's PAPAYYA_ALLOWED_HOSTS."
    return _error("bad_request", message, 400)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _is_page(request):
        return defaults.page_not_found(request, exception)
    step = "End the path with a slash." if is_valid_path(request.path_info + "/") else "See /api/schema/."
    return _error("not_found", f"There is no such route. {step}", 404)


def server_error(request: HttpRequest) -> HttpResponse:
    if _is_page(request):
        return defaults.server_error(request)
    return _error("server_error", "The server failed. Its log has the cause; the request is safe to send again.", 500)


def _is_page(request: HttpRequest) -> bool:
    return request.path_info.startswith("/admin/")


def _error(code: str, message: str, status: int) -> HttpResponse:
    return JsonResponse({"error": {"code": code, "message": message}}, status=status)


def _sentences(detail: Any, at: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _sentences(inner, at if key in ("non_field_errors", "__all__") else f"{at}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _sentences(inner, at)
    else:
        yield f"{at}: {detail}" if at else str(detail)
