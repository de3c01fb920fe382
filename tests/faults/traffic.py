"""Clients that go on sending through a fault, and remember what the server acknowledged."""

import itertools
import random
import threading
import time
import uuid
from contextlib import contextmanager, suppress

import httpx

from tests.faults.checker import Acknowledged
from tests.server import wait_for

RELEASED = 120
AGENT = """
import os
import time
import papayya

@papayya.agent(name="summarizer", concurrency=4)
def summarizer(run, doc):
    with open(os.environ["TMPDIR"] + "/started", "a") as started:
        started.write(run.idempotency_key("start") + " ")
    time.sleep(0.06)
    return {"summary": doc["text"]}
"""


class Traffic:
    def __init__(self, urls, key):
        self.acknowledged, self.unanswered = Acknowledged(), 0
        self._urls, self._numbers = itertools.cycle(urls), itertools.count()
        self._http = httpx.Client(headers={"X-Api-Key": key}, timeout=5, trust_env=False, verify=False)

    @contextmanager
    def steady(self, chance):
        stop, errors = threading.Event(), []

        def repeat(send, chance):
            try:
                while not stop.wait(0.1):
                    send(chance)
            except BaseException as error:
                errors.append(error)

        senders = (self._steady_items, self._signal)
        threads = [threading.Thread(target=repeat, args=(send, random.Random(chance.random()))) for send in senders]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        assert not errors, errors

    def incident(self, tenant):
        """Record bad items, and return their preview."""
        self._ingest(RELEASED, tenant, "", insist=True)
        return self._post("previews/", {"selection": {"tenant": tenant}}, insist=True)["id"]

    def release(self, preview, chance, may_give_up):
        """An operator who gives up leaves it unknown whether there is a release."""
        brakes = chance.choice([{}, {"canary": 10, "min_recovered": 0}, {"rate": "50/s"}])
        body = {"preview": preview, "latest": True, "max_failures": 0, **brakes}
        if answer := self._post("releases/", body, insist=not may_give_up or chance.random() < 0.5):
            self.acknowledged.releases.add(answer["id"])

    def _steady_items(self, chance):
        self._ingest(10, "steady", {"summary": "Fine."}, insist=chance.random() < 0.8)

    def _ingest(self, count, tenant, output, insist):
        steps = [{"label": label, "output": {"text": label}} for label in ("fetch", "extract", "summarize")]
        shared = {"agent": "summarizer", "partition_key": tenant, "input": {"text": "A text."}, "output": output}
        names = [f"item-{next(self._numbers)}" for _ in range(count)]
        items = [shared | {"id": str(uuid.uuid4()), "item_id": name, "steps": steps} for name in names]
        if receipt := self._post("ingest/", {"items": items}, insist):
            assert receipt["stored"] + receipt["duplicates"] == count, receipt
            self.acknowledged.items.update(names)

    def _signal(self, chance):
        name = f"signal-{next(self._numbers)}"
        signal = {
            "item_id": "item-0",
            "agent": "summarizer",
            "verdict": "good",
            "source": "thumbs",
            "external_id": name,
        }
        if self._post("signals/", signal, insist=chance.random() < 0.8):
            self.acknowledged.signals.add(name)

    def _post(self, route, body, insist):
        def attempt():
            with suppress(httpx.TransportError):
                response = self._http.post(f"{next(self._urls)}/api/v1/{route}", json=body)
                if response.status_code < 500:
                    assert response.is_success, response.text
                    return response.json()
            self.unanswered += 1
            time.sleep(0.2)

        return wait_for(attempt, route) if insist else attempt()
