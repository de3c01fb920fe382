"""`papayya.signal`: a person's judgement of one item, sent from the user's own application."""

from __future__ import annotations

import time
import uuid
from concurrent.futures import Future
from datetime import date
from typing import Any

from papayya.core import jsontext, values
from papayya.core.errors import Refused
from papayya.core.feedback import SOURCES, VERDICTS
from papayya.core.text import clip
from papayya.sdk import agents, config, context
from papayya.sdk.recording import redaction
from papayya.sdk.recording.trace import moment
from papayya.sdk.sending import sender


def signal(
    item_id: object,
    *,
    agent: str | agents.Agent[Any, Any] | None = None,
    partition_key: object = None,
    verdict: str = "bad",
    source: str = "thumbs",
    reason: str | None = None,
    corrected_output: Any = None,
    occurred_at: date | str | None = None,
    external_id: object = None,
) -> Future[dict[str, Any] | None]:
    """Say that the item with your own id `item_id` was bad, good or corrected. It returns at once.

    The future gives the server's answer, or None if the signal went to the spool or was refused; it never raises.
    """
    for name, word, allowed in (("verdict", verdict, VERDICTS), ("source", source, SOURCES)):
        if word not in allowed:
            raise ValueError(f'{name} is "{clip(str(word), 60)}". It must be one of {", ".join(allowed)}.')
    future: Future[dict[str, Any] | None] = Future()
    future.set_running_or_notify_cancel()
    if context.verifying():
        future.set_result(None)
        return future
    connection = config.connection()
    if connection is None:
        raise Refused("A signal needs an API key. Set PAPAYYA_API_KEY and PAPAYYA_BASE_URL.", code="no_key")
    names = {
        "item_id": item_id,
        "agent": agent.name if isinstance(agent, agents.Agent) else agent,
        "partition_key": partition_key,
        "verdict": verdict,
        "source": source,
        "reason": reason,
        "occurred_at": occurred_at.isoformat() if isinstance(occurred_at, date) else occurred_at or moment(time.time()),
        "external_id": uuid.uuid4() if external_id is None else external_id,
    }
    message: dict[str, Any] = {name: str(value) for name, value in names.items() if value is not None}
    if corrected_output is not None:
        message["corrected_output"] = values.encode(corrected_output)[0]
    if hook := getattr(agents.declared.get(message.get("agent", "")), "redact", None):
        if "reason" in message:
            message["reason"] = str(redaction.scrubbed(message["reason"], hook))
        if "corrected_output" in message:
            message["corrected_output"] = redaction.scrubbed(message["corrected_output"], hook)
    sender.send_signal(connection, jsontext.dumps(message), future)
    return future
