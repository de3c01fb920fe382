"""The result files of OpenAI's and Anthropic's batch APIs, joined to their request files by `custom_id`."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from papayya.cli.files.columns import Kind, Layout
from papayya.cli.files.lookup import Lookup
from papayya.cli.files.reader import Reading, open_rows
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.providers import read_reply
from papayya.core.record import Error
from papayya.core.text import clip, identifier
from papayya.core.times import iso
from papayya.sdk.recording.failures import category_of

_REQUESTS = Layout({"custom_id": Kind.NAME, "body params": Kind.PAYLOAD}, telling=("custom_id",))
_RESULT_TYPES = ("succeeded", "errored", "canceled", "expired")


def is_result(value: Any) -> bool:
    if type(value) is not dict or "custom_id" not in value or "output" in value:
        return False
    response, result = value.get("response", ""), value.get("result")
    from_openai = "status_code" in response if type(response) is dict else response is None and bool(value.get("error"))
    return from_openai or _object(result).get("type") in _RESULT_TYPES


def fields_of(row: dict[str, Any]) -> dict[str, Any]:
    """What `import` reads from any row. A reply is given whole, as `reply`."""
    fields: dict[str, Any] = {"item_id": identifier(row["custom_id"], "custom_id")}
    if (result := _object(row.get("result"))).get("type") in _RESULT_TYPES:
        if result["type"] != "succeeded":
            cause: Any = _object(result.get("error"))
            unanswered = {"type": result["type"], "message": f"The request was {result['type']}, and not answered."}
            return fields | {"error": _error(cause.get("error") or cause or unanswered, None)}
        body = result.get("message")
    else:
        response = row["response"] or {}
        body, status = response.get("body"), response.get("status_code")
        if (cause := row.get("error") or _object(body).get("error")) or status not in range(200, 300):
            return fields | {"error": _error(cause or {"message": f"The provider answered {status}."}, status)}
        created: Any = _object(body).get("created") or _object(body).get("created_at")
        if type(created) in (int, float) and 1e8 <= created < 1e10:
            fields["created_at"] = iso(datetime.fromtimestamp(created, UTC))
    reply = read_reply(body) or {}
    # The answer is what people look at and compare. The envelope is kept where the answer alone would lose something.
    several = type(choices := _object(body).get("choices")) is list and len(choices) > 1
    if "answer" in reply and not several and reply.get("stop_reason") != "refusal":
        body = reply.pop("answer")
    return fields | {"output": body, "reply": reply}


class Requests:
    def __init__(self, path: Path, lookup: Lookup) -> None:
        self._bodies, self.unanswered = lookup, 0
        with open_rows(path, _REQUESTS, Reading()) as rows:
            self._name = rows.name
            for number, raw in enumerate(rows.raw, 1):
                try:
                    self._add(rows.row(number, raw).fields)
                except Refused as error:
                    raise Refused(f"Line {raw.line} of {rows.name}: {error.message}", code="bad_requests") from None

    def body(self, custom_id: str) -> Any:
        if (text := self._bodies.get(f"request {custom_id}")) is None:
            raise Refused(f'{self._name} has no request "{custom_id}". Give the file that this batch was made from.')
        self.unanswered -= self._bodies.add(f"answered {custom_id}", "")
        return json.loads(text)

    def _add(self, fields: dict[str, Any]) -> None:
        if not fields.get("custom_id") or type(fields.get("body")) is not dict:
            raise Refused('A request has a "custom_id", and a "body" or "params". Give the batch\'s request file.')
        jsontext.check_depth(fields["body"])
        if not self._bodies.add(f"request {fields['custom_id']}", jsontext.dumps(fields["body"])):
            raise Refused(f'The custom_id "{fields["custom_id"]}" is used twice. Give the requests of one batch.')
        self.unanswered += 1


def _error(cause: Any, status: Any) -> Error:
    cause = cause if type(cause) is dict else {"message": cause}
    names, message = f"{cause.get('code')} {cause.get('type')}", str(cause.get("message") or "")
    category = category_of(names, status if status in range(400, 600) else 0, message) or "code"
    kind = cause.get("code") or cause.get("type") or (f"HTTP{status}" if status else "Error")
    return {"type": clip(str(kind)), "message": message, "category": category}


def _object(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else {}
