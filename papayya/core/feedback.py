"""What a signal may say. The server and the CLI check one by the same rules."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.core.text import clip, optional_identifier, printable, suggestion
from papayya.core.times import parse_time

VERDICTS = ("good", "bad", "corrected")
SOURCES = ("dashboard", "thumbs", "ticket", "edit", "refund", "rejection")
FLAGGED_AT_ANY_OUTCOME = Message(
    "Most flagged items ended ok, so this selects with ", term("outcome", "any"), " unless you give an outcome."
)
REASON_CHARS = 100_000
_NAMES = ("item", "item_id", "agent", "partition_key", "external_id")
FIELDS = (*_NAMES, "verdict", "source", "reason", "corrected_output", "occurred_at")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class Feedback(NamedTuple):
    """A signal as it was sent, checked. Text that was not given is empty."""

    item: str  # our id or a prefix of it, in place of the next three
    item_id: str
    agent: str
    partition_key: str
    external_id: str
    verdict: str
    source: str
    reason: str
    correction: str  # `corrected_output` as JSON
    occurred_at: datetime | None


def clean_signal(sent: Any) -> Feedback:
    if not isinstance(sent, Mapping):
        raise Refused('A signal is an object, such as {"item_id": "co_41", "agent": "summarizer"}.')
    for name in sent:
        if name not in FIELDS:
            hint = suggestion(name, FIELDS) or f" Use {', '.join(FIELDS)}."
            raise Refused(f'"{clip(name, 60)}" is not a field of a signal.{hint}', code="unknown_field")
    item, item_id, agent, tenant, external_id = (optional_identifier(sent.get(name), name) or "" for name in _NAMES)
    if item and (item_id or agent or tenant):
        raise Refused("item names one item by our id. Leave item_id, agent and partition_key out.", field="item")
    if not item and not item_id:
        raise Refused("Say which item was judged: give your item_id, or our id as item.", field="item_id")
    verdict, when = _word(sent, "verdict", VERDICTS, "bad"), sent.get("occurred_at")
    return Feedback(
        item,
        item_id,
        agent,
        tenant,
        external_id,
        verdict,
        _word(sent, "source", SOURCES, "thumbs"),
        _reason(sent.get("reason")),
        _correction(sent.get("corrected_output"), verdict),
        None if when is None else parse_time(when, "occurred_at"),
    )


def _word(sent: Mapping[str, Any], name: str, allowed: tuple[str, ...], default: str) -> str:
    word = default if sent.get(name) is None else sent[name]
    if word not in allowed:
        raise Refused(f'{name} is "{clip(str(word), 60)}". It must be one of {", ".join(allowed)}.', field=name)
    return word


def _reason(reason: Any) -> str:
    if reason is None:
        return ""
    if not isinstance(reason, str):
        raise Refused(f"reason must be text, not {type(reason).__name__}.", field="reason")
    if len(reason) > REASON_CHARS:
        raise Refused(f"reason has {len(reason):,} characters. Shorten it to {REASON_CHARS:,}.", field="reason")
    return _UNSTORABLE.sub(lambda found: printable(found[0]), reason)


def _correction(output: Any, verdict: str) -> str:
    if output is None:
        return ""
    if verdict == "good":
        raise Refused('A good item has no corrected_output. Use the verdict "corrected".', field="corrected_output")
    jsontext.check_depth(output)
    if len(text := jsontext.dumps(output)) > limits.VALUE_BYTES:
        message = f"corrected_output is over {limits.VALUE_BYTES // limits.MIB} MiB. Leave it out."
        raise Refused(message, code="too_large", status=413, field="corrected_output")
    return text
