"""Requests that schemathesis makes from our OpenAPI schema, sound and unsound: no 500, and no departure from it.

Made-up ids would stop at a 404, so the isolation tests' data is loaded, and most requests are laid over the one that
those tests hold for the route. For a longer search: `FUZZ_EXAMPLES=200 pytest tests/site/test_schemathesis.py`.
"""

import copy
import importlib
import itertools
import json
import os
import random
import re
import socket
from contextlib import suppress
from pathlib import Path
from unittest import SkipTest

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from django.urls import resolve, reverse
from hypothesis import given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode, checks
from schemathesis.core.failures import FailureGroup

from papayya.ledger.models import Item
from tests.intake.support import call, export, span

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 2))  # for each operation, of each kind
AWKWARD = ["a\x00b", "\ud83d", "x" * 300, 10**30, -1, [[]], {"a": None}, None]  # what generation seldom comes to
checks.load_all_checks()
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def schema(db, settings, monkeypatch):
    def offline(*args):
        raise AssertionError("A request made the server open a connection.")

    settings.RATE_LIMIT = 0
    monkeypatch.setattr(socket.socket, "connect", offline)
    for signal in (request_started, request_finished):  # as Django's test client does, to stay in one transaction
        signal.disconnect(close_old_connections)
    yield schemathesis.openapi.from_wsgi("/api/schema/", WSGIHandler(), headers={"Accept": "application/json"})
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def sound(project):
    """The path arguments and body of a request that succeeds, by method and `unnamed` path."""
    found = {}
    for file in sorted((Path(__file__).parents[1] / "isolation").glob("cases_*.py")):
        cases = importlib.import_module(f"tests.isolation.{file.stem}").cases(project)
        for (name, method), (arguments, body, *not_json) in cases.items():
            match = resolve(reverse(f"api:{name}", kwargs=arguments))
            found[f"{method} /{unnamed(match.route)}"] = list(match.kwargs.values()), None if not_json else body
    id = Item.objects.filter(project=project, origin="sdk", state="finished").earliest("pk").uuid
    found |= {
        "post /v1/traces": ([], export(span("ab" * 16, 1, attributes=call()))),
        "post /v1/durable/runs": ([], {"run_id": id, "agent": "a"}),
        "get /v1/durable/runs/*": ([id], None),
        "patch /v1/durable/runs/*": ([id], {"status": "failed", "error": "boom"}),
        "get /v1/durable/runs/*/checkpoints": ([id], None),
        "post /v1/durable/runs/*/checkpoints": ([id], {"label": "a", "result": 1, "outcome_status": "degraded"}),
        "post /v1/durable/signals": ([], {"item_id": id}),
    }
    return json.loads(json.dumps(found, default=str))


def unnamed(path):
    return re.sub(r"<.*?>|\{.*?\}", "*", path)


class Trial:
    """The requests to one operation. Each is undone, so that all meet the same data."""

    def __init__(self, operation, key, sound):
        self.operation, self.key, self.random = operation, key, random.Random(operation.label)
        arguments, self.body = sound.get(f"{operation.method} {unnamed(operation.path)}", ([], None))
        self.path = dict(zip(re.findall(r"\{(.*?)\}", operation.path), arguments, strict=False))
        self.place = "query" if operation.method == "get" else "body"
        self.faults, self.succeeded = {}, False

    def run(self):
        self.send(self.case(self.body))
        pairs = list(itertools.product(self.places(), AWKWARD))
        for keys, value in self.random.sample(pairs, min(len(pairs), EXAMPLES)):
            self.send_awkward(keys, value)
        for mode in GenerationMode:
            with suppress(Unsatisfiable, SkipTest):  # a request that takes nothing cannot be unsound
                strategy = self.operation.as_strategy(mode)
                settings(max_examples=EXAMPLES)(given(strategy)(lambda case: self.send_generated(case)))()
        return self

    def case(self, body):
        sent = {} if body is None else {self.place: body}
        media_type = "application/json" if "body" in sent else None
        return self.operation.Case(path_parameters=self.path, media_type=media_type, **sent)

    def places(self):
        def inside(value, keys):
            children = value.items() if type(value) is dict else enumerate(value[:1]) if type(value) is list else ()
            for key, child in children:
                yield (*keys, key)
                yield from inside(child, (*keys, key))

        if self.place == "query":
            return [(parameter.name,) for parameter in self.operation.query]
        return list(inside(self.body, ()))

    def send_awkward(self, keys, value):
        holder = body = copy.deepcopy(self.body or {})
        for key in keys[:-1]:
            holder = holder[key]
        holder[keys[-1]] = value if self.place == "body" else str(value).encode(errors="replace").decode()
        self.send(self.case(body))

    def send_generated(self, case):
        if self.random.random() < 0.8:
            case.path_parameters = self.path or case.path_parameters
            if type(self.body) is dict and type(made := getattr(case, self.place)) is dict:
                kept = self.random.sample(list(made), min(len(made), self.random.randint(1, 3)))
                setattr(case, self.place, self.body | {key: made[key] for key in kept})
        self.send(case)

    def send(self, case):
        with transaction.atomic():
            response = case.call(headers={"X-Api-Key": self.key})
            transaction.set_rollback(True)
        self.succeeded |= response.status_code < 300
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            for failure in group.exceptions:
                example = f"{case.path_parameters} {case.query!a} {case.body!a:.500} gave {response.content[:200]}"
                self.faults.setdefault(f"{self.operation.label}: {failure.title}: {failure.message:.300}", example)


def test_no_request_gets_a_500_or_an_answer_that_the_schema_does_not_describe(schema, key, sound):
    trials = [Trial(each.ok(), key, sound).run() for each in schema.get_all_operations()]

    faults = [f"{fault}\n    {example}" for trial in trials for fault, example in trial.faults.items()]
    assert not faults, "\n".join(faults)
    never = [trial.operation.label for trial in trials if not trial.succeeded]
    assert len(never) < len(trials) / 8, never  # most must get past their checks, or this would prove little
