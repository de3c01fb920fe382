from __future__ import annotations

import re
import uuid
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]
_PLAIN_ID = re.compile(r"[A-Za-z0-9._-]{8,64}")


def request_id(respond: Handler) -> Handler:
    """Give every response an `X-Request-Id`: the sender's, when it is a plain token."""

    def middleware(request: HttpRequest) -> HttpResponse:
        sent = request.META.get("HTTP_X_REQUEST_ID", "")
        request.META["HTTP_X_REQUEST_ID"] = sent if _PLAIN_ID.fullmatch(sent) else uuid.uuid4().hex
        response = respond(request)
        response["X-Request-Id"] = request.META["HTTP_X_REQUEST_ID"]
        return response

    return middleware
