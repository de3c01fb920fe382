"""Request bodies: chunked or not, compressed or not, never past the limit, and never too many in memory at once."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.http import HttpRequest
from rest_framework.parsers import BaseParser

from papayya.core import compression, jsontext, limits
from papayya.core.errors import Refused
from papayya.site.api import budget

_zstd = compression.library()
_DECODERS: dict[str, Any] = {"gzip": gzip.open, "zstd": _zstd.open}
_IN_MEMORY = 6 * limits.MIB  # a larger body waits for its turn on disk; the SDK's batches are smaller


def read_body(request: HttpRequest, limit: int = limits.REQUEST_BYTES) -> bytes:
    """The body is received whole before it asks for memory, so that a slow sender holds up nobody."""
    if int(request.META.get("CONTENT_LENGTH") or 0) > limit:
        raise _too_large(limit)
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    with ExitStack() as files:
        body = files.enter_context(_copied(request.META["wsgi.input"] if is_chunked(request) else request, limit))
        if encoding in _DECODERS:
            body.seek(0)
            try:
                body = files.enter_context(_copied(_DECODERS[encoding](body), limit))
            except (gzip.BadGzipFile, zlib.error, _zstd.ZstdError, EOFError) as error:
                raise Refused(f"The {encoding} body is damaged or cut off ({error}). Send it again.") from None
        elif encoding != "identity":
            message = "Send the body plain, or with Content-Encoding: gzip or zstd."
            raise Refused(message, code="unsupported_encoding", status=415)
        size = vars(request)["body_bytes"] = body.tell()  # for `middleware.tidy_memory`
        _until_answered(request).enter_context(budget.room_for(size))
        body.seek(0)
        return body.read()


def is_chunked(request: HttpRequest) -> bool:
    """Django reads a body with no Content-Length as empty. HTTP/2 streams one with no header to say so."""
    return not request.META.get("CONTENT_LENGTH") and (
        "chunked" in request.headers.get("Transfer-Encoding", "").lower()
        or request.META.get("SERVER_PROTOCOL", "").startswith("HTTP/2")
    )


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        request = parser_context["request"]._request
        data = jsontext.loads_batch(read_body(request) or b"{}")
        if isinstance(data, dict | list):  # a finished request is a cycle, and would keep it until it is collected
            _until_answered(request).callback(data.clear)
        return data


def _until_answered(request: HttpRequest) -> ExitStack:
    """`middleware.tidy_memory` closes it."""
    return vars(request)["until_answered"]


@contextmanager
def _copied(stream: Any, limit: int) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(_IN_MEMORY) as file:
        while chunk := stream.read(limits.MIB):
            if file.tell() + len(chunk) > limit:
                raise _too_large(limit)
            try:
                file.write(chunk)
                file.flush()
            except OSError as error:
                message = f"The server cannot write to its temporary folder ({error.strerror}). Tell whoever runs it."
                raise Refused(message, code="unavailable", status=503) from None
        yield file


def _too_large(limit: int) -> Refused:
    message = f"The body is over {limit // limits.MIB} MiB. Send less in each request."
    return Refused(message, code="too_large", status=413, limit=limit)
