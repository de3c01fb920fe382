"""Feeding a check the items that it has not judged, a page at a time, and sending back what it finds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from decimal import Decimal
from typing import Any

from papayya.cli.client import Client
from papayya.core.findings import ERROR, FOUND, PASSED, UNREADABLE, Finding
from papayya.core.text import printable
from papayya.sdk.checks import running
from papayya.sdk.checks.declaring import Check

_PAGE, _SHOWN = 500, 5
_SEND_SECONDS = 0.5  # what has been judged is sent this often, so that a stopped run loses little


class Judging:
    def __init__(self, client: Client, check: Check, jobs: int, *, watch: bool = False, **asked: Any) -> None:
        self._client, self._check, self._jobs, self._watch = client, check, jobs, watch
        self._named = {"name": check.name, "version": check.version}
        registered = client.post("checks/", self._named | {"question": check.question, "watch": watch}, resend=True)
        self._asked = self._named | asked | {"after": registered["watched_after"] if watch else 0}
        self.results = Counter[str]()
        self.shown: dict[str, list[dict[str, Any]]] = {FOUND: [], ERROR: [], UNREADABLE: []}
        self.calls, self.unpriced = 0, 0
        self.cost: Decimal | None = None

    def waiting(self) -> int:
        return int(self._unjudged(limit=0, total=True)["total"])

    def judge(self, most: int | None, each: Callable[[dict[str, Any], Finding], None]) -> None:
        """Until no item is left, or `most` have been judged."""
        pool = ThreadPoolExecutor(self._jobs)
        try:
            while most is None or self.results.total() < most:
                page = self._unjudged(limit=_PAGE if most is None else min(most - self.results.total(), _PAGE))
                self._judge_page(pool, page["items"], each)
                self._asked["after"] = page["next"]
                if not page["items"]:
                    return
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def summary(self) -> dict[str, Any]:
        return self._named | {
            "checked": self.results[PASSED] + self.results[FOUND],
            "found": self.results[FOUND],
            "errors": self.results[ERROR],
            "unreadable": self.results[UNREADABLE],
            "calls": self.calls,
            "cost_usd": None if self.cost is None else str(self.cost),
            "unpriced": self.unpriced,
            "examples": [example for examples in self.shown.values() for example in examples],
        }

    def _unjudged(self, **more: Any) -> Any:
        return self._client.post("findings/unjudged/", self._asked | more, resend=True)

    def _judge_page(self, pool: ThreadPoolExecutor, items: list[Any], each: Callable[[Any, Finding], None]) -> None:
        futures = {pool.submit(running.run, self._check, item["record"]): item for item in items}
        pending, ready = set(futures), list[tuple[Any, Finding]]()
        try:
            while pending:
                done, pending = wait(pending, _SEND_SECONDS)
                ready += [(item, future.result()) for future, item in futures.items() if future in done]
                self._send(ready, each)
        except KeyboardInterrupt:
            self._send(ready + [(futures[future], future.result()) for future in pending if future.done()], each)
            raise

    def _send(self, ready: list[tuple[Any, Finding]], each: Callable[[Any, Finding], None]) -> None:
        if not ready:
            return
        findings = [
            {"item": item["id"], "result": one["result"], "reason": _line(one), "calls": one.get("calls", [])}
            for item, one in ready
        ]
        stored = self._client.post(
            "findings/", self._named | {"findings": findings, "watched": self._watch}, resend=True
        )
        if stored["cost_usd"] is not None:
            self.cost = (self.cost or 0) + Decimal(stored["cost_usd"])
        self.unpriced += stored["unpriced"]
        for item, one in ready:
            self.results[one["result"]] += 1
            self.calls += len(one.get("calls", ()))
            if len(examples := self.shown.get(one["result"], [])) < _SHOWN:
                examples.append(
                    {"id": item["id"], "item_id": item["item_id"], "result": one["result"], "reason": _line(one)}
                )
            each(item, one)
        ready.clear()


def _line(finding: Finding) -> str:
    return printable(finding.get("reason", "").replace("\n", " "))
