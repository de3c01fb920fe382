"""The one exception that means "we will not do this, and nothing changed"."""

from __future__ import annotations

from typing import Any


class Refused(Exception):
    """The message names the cause and the next step. The API sends `code`, `status` and `details` with it.

    A message that names a flag or a parameter is a `messages.Message`, so that each surface can word it.
    """

    def __init__(self, message: str, *, code: str = "invalid", status: int = 400, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.details = details

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, **self.details}


def not_found(message: str, **details: Any) -> Refused:
    return Refused(message, code="not_found", status=404, **details)
