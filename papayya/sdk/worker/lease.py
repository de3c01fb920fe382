"""A lease on a server far away: `drain.Queue` over HTTP."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.record import KEPT_ON_FAILURE, Record
from papayya.core.validation import serialise
from papayya.sdk.sending.delivery import BATCH_BYTES
from papayya.sdk.sending.transport import Transport
from papayya.sdk.work import Work

_BODY_AT_FAULT = (400, 413)


class RemoteLease:
    """A call is tried for as long as the lease could last. After that, or once it is lost, `Refused` is raised."""

    def __init__(self, transport: Transport, token: str, seconds: float, asked: float | None) -> None:
        self.renew_seconds = min(seconds / 6, 5)  # renewing also shows that the worker is connected
        self._transport, self._token, self._seconds = transport, token, seconds
        self._terms: dict[str, Any] = {"seconds": asked}
        self.recorded = self.slots = 0
        self._size: dict[str, int] = {}
        self._next_due: float | None = None

    def claim(self, limit: int) -> list[Work]:
        answer = self._post("claim", {"limit": limit, **self._terms, **self._size})
        self._size, self._next_due, self.slots = {"most": answer["most"]}, answer["next_due"], answer["slots"]
        return list(answer["items"])

    def next_due(self) -> float | None:
        return self._next_due

    def renew(self) -> bool:
        self.claim(0)
        return True

    def wind_down(self) -> None:
        self._terms["stopping"] = True

    def record(self, records: list[Record]) -> None:
        for batch in _batches(records):
            self._send(batch)
            self.recorded += len(batch)

    def give_back(self, ids: list[str]) -> None:
        for start in range(0, len(ids), limits.BATCH_ITEMS):
            self._post("give-back", {"ids": ids[start : start + limits.BATCH_ITEMS]})

    def end(self) -> None:
        self._transport.call("DELETE", f"leases/{self._token}/", patience=0, timeout=10)

    def _send(self, batch: list[tuple[Record, str]]) -> None:
        try:
            self._post("record", f'{{"items":[{",".join(text for _, text in batch)}]}}')
        except Refused as refusal:
            if refusal.status not in _BODY_AT_FAULT:
                raise
            if len(batch) == 1:
                self._fail(_unstorable(batch[0][0], refusal))
            else:  # find the one at fault, so that it costs no other
                self._send(batch[: len(batch) // 2])
                self._send(batch[len(batch) // 2 :])

    def _fail(self, failure: dict[str, Any]) -> None:
        """It replaces the queued record, so with no input the item can never be released. That is the last resort."""
        try:
            self._post("record", {"items": [failure]})
        except Refused as refusal:
            if refusal.status not in _BODY_AT_FAULT:
                raise
            failure = {key: part for key, part in failure.items() if key not in ("input", "input_loss")}
            self._post("record", {"items": [failure | {"input_source": "none"}]})

    def _post(self, action: str, body: Any) -> Any:
        text = body if isinstance(body, str) else jsontext.dumps(body)
        route, seconds = f"leases/{self._token}/{action}/", self._seconds
        return self._transport.call("POST", route, text, patience=seconds, timeout=max(seconds, 30))


def _batches(records: list[Record]) -> Iterator[list[tuple[Record, str]]]:
    batch: list[tuple[Record, str]] = []
    size = 0
    for record in records:
        try:
            text = serialise(record)
        except Refused as refusal:
            text = jsontext.dumps(_unstorable(record, refusal))
        if batch and (size + len(text) > BATCH_BYTES or len(batch) == limits.BATCH_ITEMS):
            yield batch
            batch, size = [], 0
        batch.append((record, text))
        size += len(text)
    if batch:
        yield batch


def _unstorable(record: Any, refusal: Refused) -> dict[str, Any]:
    error = {"type": "UnstorableRecord", "message": refusal.message}
    return {key: record[key] for key in KEPT_ON_FAILURE if key in record} | {"error": error}
