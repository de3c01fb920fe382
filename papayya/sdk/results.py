"""`papayya.results`: what releases have put right, for the application to write back."""

from __future__ import annotations

import urllib.parse
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from papayya.core import jsontext, values
from papayya.core.errors import Refused
from papayya.sdk.sending.transport import Transport

PAGE = 100
PATIENCE_SECONDS = 30.0


def results(*, agent: str | None = None, release: str | None = None, verdict: str | None = None) -> Iterator[Result]:
    """The results that nobody has acknowledged, oldest first: by default those that are `recovered` or `still_ok`.

    Acknowledge each one after writing it. One that is not acknowledged comes again the next time.
    """
    given = {"agent": agent, "release": release, "verdict": verdict}
    terms = {name: value for name, value in given.items() if value is not None}
    return _Feed(Transport.configured()).read(urllib.parse.urlencode(terms | {"limit": PAGE}))


class Result:
    """One re-drive's result. `source` is the id of the item that it puts right, and `id` its own."""

    def __init__(self, sent: dict[str, Any], feed: _Feed) -> None:
        self.id: str = sent["id"]
        self.release: str = sent["release"]
        self.source: str = sent["source"]
        self.source_created_at = datetime.fromisoformat(sent["source_created_at"])
        self.agent: str = sent["agent"]
        self.version: str = sent["version"]
        self.item_id: str | None = sent["item_id"]
        self.tenant: str | None = sent["tenant"]
        self.verdict: str = sent["verdict"]
        self.output_problem: str | None = sent["output_problem"]
        self._output, self._feed = sent["output"], feed

    @property
    def output(self) -> Any:
        """What the agent returned, as the same types. It raises if that is not known exactly."""
        if self.output_problem:
            how = "was not recorded" if self.output_problem == "none" else f"is {self.output_problem}"
            raise Refused(
                f"The output of {self.item_id or self.id} {how}, so it must not be written back. "
                "Skip any result whose output_problem is set, and release its item again with --effects run.",
                code="no_output",
            )
        return values.decode(self._output)

    def acknowledge(self) -> None:
        """Say that it is applied. Inside the loop this is sent with the rest of its page, or as the loop ends."""
        self._feed.acknowledge(self.id)

    def __repr__(self) -> str:
        return f"<papayya result {self.item_id or self.id}: {self.verdict}>"


class _Feed:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._applied: list[str] = []
        self._reading = False

    def read(self, query: str) -> Iterator[Result]:
        while query:
            page = self._transport.call("GET", f"results/?{query}", patience=PATIENCE_SECONDS)
            self._reading = True
            try:
                yield from (Result(sent, self) for sent in page["results"])
            finally:
                self._reading = False
                self._send()
            query = urllib.parse.urlsplit(page["next"] or "").query  # the address stays the configured one

    def acknowledge(self, id: str) -> None:
        self._applied.append(id)
        if not self._reading:
            self._send()

    def _send(self) -> None:
        while ids := self._applied[:PAGE]:
            self._transport.call(
                "POST", "results/acknowledge/", jsontext.dumps({"ids": ids}), patience=PATIENCE_SECONDS
            )
            del self._applied[: len(ids)]
