"""Handing messages to the server, from memory or from the spool, and telling "later" from "never"."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from papayya.core import compression, limits
from papayya.core.record import RECORD_VERSION
from papayya.sdk.config import Connection
from papayya.sdk.notices import say_once
from papayya.sdk.sending.spool import ITEMS, LOST, SIGNALS, Entry, Spool
from papayya.sdk.sending.transport import Transport, Unreachable

BATCH_BYTES = 4 * limits.MIB
TIMEOUT_SECONDS = 30.0
_NEVER = (400, 409, 413, 422)  # the message is at fault; any other failure can pass
_MOST_PASSED_OVER = 3


class Later(Exception):
    """The server did not take the messages, and may yet."""

    def __init__(self, reason: str, status: int = 0, wait: float = 0) -> None:
        super().__init__(reason)
        self.status, self.wait = status, wait


class _Never(Exception):
    pass


class Courier:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.timeout = TIMEOUT_SECONDS
        self.delivered: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.answer: dict[str, Any] | None = None  # to the last signal
        self._transport = Transport(connection)
        self._known: bool | None = None  # whether the server knows the key

    def send(self, kind: str, messages: list[str]) -> None:
        """Deliver `messages`, removing each from the list once the server has answered for it."""
        size = limits.BATCH_ITEMS if kind == ITEMS else 1
        while messages:
            batch = messages[:size]
            try:
                refusals = self._ingest(batch) if kind == ITEMS else self._signal(batch[0])
            except _Never as refusal:
                if len(batch) > 1:  # find the one at fault, so that it costs no other
                    size = (len(batch) + 1) // 2
                    continue
                refusals = [str(refusal)]
            for reason in refusals:
                say_once(f"The server refused {'an item' if kind == ITEMS else 'a signal'}: {reason}")
            self.refused[kind] += len(refusals)
            self.delivered[kind] += len(batch) - len(refusals)
            del messages[: len(batch)]

    def take_refused(self) -> int:
        count, self.refused = self.refused.total(), Counter()
        return count

    def report_loss(self, count: int) -> None:
        try:
            self._ingest([], count)
        except _Never as refusal:
            say_once(f"The server refused the count of lost records: {refusal}")

    def drain(self, spool: Spool, until: float = float("inf"), *, leave: float = 0, any_key: bool = False) -> bool:
        """Deliver what this key left in the spool. False if another process is doing so, or `until` came first.

        Signals that were written in the last `leave` seconds are left to their writer, which is sending them now.
        """

        def waiting() -> list[Entry]:
            return [entry for entry in spool.entries() if any_key or spool.is_own(entry)]

        if not waiting():
            return True
        with spool.turn() as mine:
            if not mine:
                return False
            entries = [e for e in waiting() if e.kind != SIGNALS or abs(time.time() - e.written) >= leave]
            failures: list[Later] = []
            for kind in (ITEMS, LOST, SIGNALS):  # a key may be good for one kind and not another
                for group in _groups([entry for entry in entries if entry.kind == kind]):
                    if time.monotonic() > until and not failures:
                        return False
                    try:
                        self._send_files(spool, kind, group)
                    except Later as error:
                        if not error.status:
                            raise
                        failures.append(error)
                        # A batch that always crashes the server must not hold up those behind it.
                        if error.status != 500 or len(failures) > _MOST_PASSED_OVER:
                            break
            if failures:
                raise failures[0]
        return True

    def _send_files(self, spool: Spool, kind: str, group: list[Entry]) -> None:
        if kind == LOST:
            self.report_loss(sum(entry.messages for entry in group))
        else:
            self.send(kind, [message for entry in group for message in self._read(spool, entry)])
        for entry in group:
            spool.remove(entry)

    def _read(self, spool: Spool, entry: Entry) -> list[str]:
        try:
            return spool.read(entry)
        except compression.Damaged as error:
            say_once(f"A file in the spool is damaged ({error}), and was not sent. It is now {spool.set_aside(entry)}.")
            self.refused[entry.kind] += entry.messages
            return []

    def _ingest(self, batch: list[str], lost: int = 0) -> list[str]:
        body = f'{{"version":{RECORD_VERSION},"items":[{",".join(batch)}]' + (f',"lost":{lost}}}' if lost else "}")
        answer = self._post("ingest", body)
        if "stored" not in answer:
            raise Later("it does not answer like a Papayya server; check PAPAYYA_BASE_URL")
        return [str(rejected.get("message")) for rejected in answer.get("rejected") or []]

    def _signal(self, message: str) -> list[str]:
        self.answer = None
        self.answer = self._post("signals", message)
        return []

    def _post(self, route: str, text: str) -> dict[str, Any]:
        try:
            answer = self._transport.request("POST", f"{route}/", text, self.timeout)
        except Unreachable as error:
            raise Later(str(error)) from error
        status, said = answer.status, answer.message
        if (status < 300 or status == 401) and self._known is not (known := status != 401):
            self._known = known
            Spool(self.connection).note_key(known)
        if status < 300 and type(answer.body) is dict:
            return answer.body
        if status == 413 or (status in _NEVER and said):  # a bare 400 is a proxy's, or a host that is not allowed
            raise _Never(said or "a proxy in front of the server rejects it as too large")
        raise Later(f"it answered {status} {said}".strip(". "), status, answer.wait)


def _groups(entries: list[Entry]) -> list[list[Entry]]:
    """Small files go together, up to the size of a batch."""
    groups: list[list[Entry]] = []
    messages = size = 0
    for entry in entries:
        messages, size = messages + entry.messages, size + entry.length
        if not groups or entry.kind == SIGNALS or messages > limits.BATCH_ITEMS or size > BATCH_BYTES:
            groups.append([])
            messages, size = entry.messages, entry.length
        groups[-1].append(entry)
    return groups
