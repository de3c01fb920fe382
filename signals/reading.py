"""From what a sender wrote to a signal that is fit to store."""

from __future__ import annotations

import contextlib
import re
import uuid
from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.text import clip, optional_identifier, printable
from papayya.core.times import parse_time
from papayya.ledger.lookup import find_item
from papayya.ledger.models import Item, Project
from papayya.sdk.feedback import SOURCES, VERDICTS
from papayya.site.api import refuse_unknown
from signals.models import Signal

REASON_CHARS = 100_000
_NAMES = ("item_id", "agent", "partition_key", "external_id")
_FIELDS = (*_NAMES, "item", "verdict", "source", "reason", "corrected_output", "occurred_at")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def read_signal(project: Project, sent: Any) -> Signal:
    if not isinstance(sent, Mapping):
        raise Refused('A signal is an object, such as {"item_id": "co_41", "agent": "summarizer"}.')
    refuse_unknown(sent, _FIELDS, "field")
    item_id, agent, tenant, external_id = (optional_identifier(sent.get(name), name) or "" for name in _NAMES)
    verdict, when = _word(sent, "verdict", VERDICTS, "bad"), sent.get("occurred_at")
    signal = Signal(
        project=project,
        external_id=external_id,
        agent=agent,
        item_id=item_id,
        tenant=tenant,
        verdict=verdict,
        source=_word(sent, "source", SOURCES, "thumbs"),
        reason=_reason(sent.get("reason")),
        correction=_correction(sent.get("corrected_output"), verdict),
        occurred_at=timezone.now() if when is None else parse_time(when, "occurred_at"),
    )
    if (item := sent.get("item")) is not None:
        if item_id or agent or tenant:
            raise Refused("item names one item by our id. Leave item_id, agent and partition_key out.", field="item")
        pin(signal, item if isinstance(item, Item) else find_item(project, str(item)))
    elif not item_id:
        raise Refused("Say which item was judged: give your item_id, or our id as item.", field="item_id")
    elif len(item_id) in (32, 36):
        with contextlib.suppress(ValueError):
            signal.item_uuid = uuid.UUID(item_id)
    return signal


def pin(signal: Signal, item: Item) -> None:
    signal.pinned, signal.item_uuid = item, None
    signal.agent, signal.item_id, signal.tenant = item.agent.name, item.item_id, item.tenant


def _word(sent: Mapping[str, Any], name: str, allowed: tuple[str, ...], default: str) -> str:
    word = default if sent.get(name) is None else sent[name]
    if word not in allowed:
        raise Refused(f'{name} is "{clip(str(word), 60)}". It must be one of {", ".join(allowed)}.', field=name)
    return word


def _reason(reason: Any) -> str:
    if reason is not None and not isinstance(reason, str):
        raise Refused(f"reason must be text, not {type(reason).__name__}.", field="reason")
    if len(reason or "") > REASON_CHARS:
        raise Refused(f"reason has {len(reason):,} characters. Shorten it to {REASON_CHARS:,}.", field="reason")
    return _UNSTORABLE.sub(lambda found: printable(found[0]), reason or "")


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
