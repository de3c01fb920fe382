"""Request bodies: chunked or not, gzipped or not, and never past the limit."""

from __future__ import annotations

import gzip
import io
import zlib
from typing import Any

from django.http import HttpRequest
from rest_framework.parsers import BaseParser

from papayya.core import jsontext, limits
from papayya.core.errors import Refused


def read_body(request: HttpRequest, limit: int = limits.REQUEST_BYTES) -> bytes:
    if is_chunked(request):
        body = _read_chunked(request.META["wsgi.input"], limit)
    elif int(request.META.get("CONTENT_LENGTH") or 0) > limit:
        raise _too_large(limit)
    else:
        body = request.read()
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding == "gzip":
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise Refused(f"The gzipped body is damaged or cut off ({error}). Send it again.") from None
    elif encoding != "identity":
        raise Refused("Send the body plain or with Content-Encoding: gzip.", code="unsupported_encoding", status=415)
    if len(body) > limit:
        raise _too_large(limit)
    vars(request)["body_bytes"] = len(body)  # for `middleware.tidy_memory`
    return body


def is_chunked(request: HttpRequest) -> bool:
    """Django reads a body with no Content-Length as empty."""
    return not request.META.get("CONTENT_LENGTH") and "chunked" in request.headers.get("Transfer-Encoding", "").lower()


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        return jsontext.loads(read_body(parser_context["request"]._request) or b"{}")


def _read_chunked(stream: Any, limit: int) -> bytes:
    body = bytearray()
    while chunk := stream.read(limits.MIB):
        body += chunk
        if len(body) > limit:
            raise _too_large(limit)
    return bytes(body)


def _too_large(limit: int) -> Refused:
    message = f"The body is over {limit // limits.MIB} MiB. Send less in each request."
    return Refused(message, code="too_large", status=413, limit=limit)
