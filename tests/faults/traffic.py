"""Clients that go on sending through a fault, and remember what the server acknowledged."""

import itertools
import json
import random
import threading
import time
import uuid
from contextlib import contextmanager, suppress

import httpx

from papayya.core import compression
from tests.faults.checker import TURNS, Acknowledged, digest_of
from tests.server import wait_for

RELEASED = 80
_WORDS = [f"w{n:04}" for n in range(2_000)]
AGENT = """
import os
import time
import papayya

@papayya.agent(name="summarizer", concurrency=4)
def summarizer(run, doc):
    with open(os.environ["TMPDIR"] + "/started", "a") as started:
        started.write(run.idempotency_key("start") + " ")
    time.sleep(0.06)
    return {"summary": "Fine."}

@papayya.check
def says_something(input, output):
    time.sleep(0.03)
    return None if output else "It is empty."
"""


class Traffic:
    def __init__(self, urls, key):
        self.key, self.acknowledged, self.unanswered = key, Acknowledged(), 0
        self._urls, self._numbers = itertools.cycle(urls), itertools.count()
        self._http = httpx.Client(headers={"X-Api-Key": key}, timeout=5, trust_env=False, verify=False)

    @contextmanager
    def steady(self, chance, *others):
        """Each of `others` is a further function to repeat, with the pause between its calls."""
        stop, errors = threading.Event(), []

        def repeat(send, pause, chance):
            try:
                while not stop.wait(pause):
                    send(chance)
            except BaseException as error:
                errors.append(error)

        senders = [(self._steady_items, 0.25), (self._signal, 0.25), (self._conversation, 3), *others]
        threads = [threading.Thread(target=repeat, args=(*each, random.Random(chance.random()))) for each in senders]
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

    def _conversation(self, chance):
        """Each call resends the history. One conversation in four arrives a step at a time, as it would happen."""
        name, history, steps = f"chat-{next(self._numbers)}", [_text(chance, 6_000)], []
        for turn in range(TURNS):
            answer = _text(chance, 3_000)
            steps.append({"label": "chat", "key": f"turn-{turn}", "input": list(history), "output": answer})
            history.append(answer)
        item = {"id": str(uuid.uuid4()), "item_id": name, "agent": "chat", "input": history[0]}
        if chance.random() < 0.25:
            parts = [item | {"running": True, "steps": [step]} for step in steps] + [item | {"output": "Done."}]
        else:
            parts = [item | {"steps": steps, "output": "Done."}]
        for part in parts:
            assert not self._post("ingest/", {"items": [part]}, insist=True)["rejected"]
        self.acknowledged.items.add(name)
        self.acknowledged.conversations[name] = digest_of(steps)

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
        content = compression.compress(json.dumps(body).encode())
        headers = {"Content-Type": "application/json", "Content-Encoding": "zstd"}

        def attempt():
            with suppress(httpx.TransportError):
                response = self._http.post(f"{next(self._urls)}/api/v1/{route}", content=content, headers=headers)
                if response.status_code < 500:
                    assert response.is_success, response.text
                    return response.json()
            self.unanswered += 1
            time.sleep(0.2)

        return wait_for(attempt, route) if insist else attempt()


def _text(chance, size):
    return " ".join(chance.choices(_WORDS, k=size // 6))
