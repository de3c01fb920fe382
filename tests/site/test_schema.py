"""The OpenAPI schema is complete enough to generate a client from: nothing is untyped, and no reply says more."""

import io
import json
import re
import shutil
import uuid

import pytest
from django.db import transaction
from django.urls import resolve, reverse
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema
from jsonschema import Draft202012Validator

from papayya.ledger.models import Item
from replay.audits import store
from replay.audits.tasks import audit_sealed_runs
from replay.repairs import decisions, integrations
from replay.repairs.models import Dataset, Proposal
from tests.console.support import incident
from tests.evidence.forging import break_span
from tests.evidence.retrieval_runs import retrieval_run
from tests.intake.support import call as model_call
from tests.intake.support import export, span
from tests.isolation.test_every_route import cases, routes  # noqa: F401
from tests.replay.audits.support import reword, zipped
from tests.replay.repairs.support import incident_of, replayed


@pytest.fixture(scope="module")
def schema():
    GENERATOR_STATS.reset()
    return json.loads(json.dumps(SchemaGenerator().get_schema(public=True), default=str))


def parts(schema, at):
    """A schema and each one inside it, with its place."""
    yield at, schema
    inner = [(f".{key}", part) for key, part in schema.get("properties", {}).items()]
    inner += [("[]", schema[key]) for key in ("items", "additionalProperties") if type(schema.get(key)) is dict]
    inner += [("", part) for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
    for step, part in inner:
        yield from parts(part, at + step)


def every_part(schema):
    for name, component in schema["components"]["schemas"].items():
        yield from parts(component, name)
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            for body in (operation.get("requestBody", {}), *operation["responses"].values()):
                for media in body.get("content", {}).values():
                    yield from parts(media["schema"], f"{method} {path}")


def is_bare(part):
    if part.get("type") == "object":
        return not (part.get("properties") or part.get("additionalProperties"))
    return not part.keys() & {"type", "$ref", "allOf", "anyOf", "oneOf", "enum"}


def test_the_schema_is_valid_and_only_a_users_own_value_is_untyped(schema):
    validate_schema(schema)

    assert not GENERATOR_STATS, "drf-spectacular printed warnings"
    bare = [at for at, part in every_part(schema) if is_bare(part)]
    assert bare == ["JsonValue"], "describe these with `papayya.site.api.documents.Json`"


class Checker:
    """Calls the API, and notes where a body departs from the schema. A key that the schema lacks is a departure."""

    def __init__(self, schema, api):
        self.schema, self.api, self.faults = json.loads(json.dumps(schema)), api, []
        for _, part in list(every_part(self.schema)):
            if "properties" in part:
                part.setdefault("additionalProperties", False)
            if part.pop("nullable", False):
                either = [dict(part), {"type": "null"}]
                part.clear()
                part["anyOf"] = either
        self.paths = {re.sub(r"\{.*?\}", "*", path): each for path, each in self.schema["paths"].items()}

    def __call__(self, method, url, body=None, **options):
        response = getattr(self.api, method)(url, body, **options)
        route = "/" + re.sub(r"<.*?>", "*", resolve(url.partition("?")[0]).route)
        operation, label = self.paths[route][method], f"{method} {route}"
        if method != "get" and body and not options and not operation.get("deprecated"):
            self.check(f"{label} request", operation["requestBody"], json.loads(json.dumps(body, default=str)))
        status = str(response.status_code)
        described = operation["responses"].get(status) or operation["responses"][f"{status[0]}XX"]
        if response.get("Content-Type") == "application/json":
            self.check(f"{label} {status}", described, answer := json.loads(b"".join(response)))
            return answer

    def check(self, label, described, value):
        schema = described["content"]["application/json"]["schema"] | {"components": self.schema["components"]}
        errors = list(Draft202012Validator(schema).iter_errors(value))
        for error in errors:
            errors += error.context
            self.faults.append(f"{label}: {re.sub(r'[0-9]+', '', error.json_path)}: {error.message[-200:]}")


@pytest.fixture
def call(schema, api, settings, tmp_path):
    settings.RATE_LIMIT, settings.MEDIA_ROOT = 0, tmp_path / "storage"
    yield (checker := Checker(schema, api))
    assert not "\n".join(dict.fromkeys(checker.faults))


def test_control_a_key_that_is_missing_unknown_or_of_another_type_is_noticed(schema, api):
    checker = Checker(schema, api)
    described = checker.paths["/api/v1/retention/"]["get"]["responses"]["200"]

    for body in ({"item_days": None}, {"item_days": "7"}, {"days": 7}):
        checker.check(str(body), described, body)
    checker.check("missing", checker.paths["/api/v1/project/"]["get"]["responses"]["200"], {})

    assert {fault.partition(": $")[0] for fault in checker.faults} == {"{'item_days': '7'}", "{'days': 7}", "missing"}


def test_a_request_and_its_reply_on_every_route(cases, call):  # noqa: F811
    for name, method, _ in routes():
        arguments, body, *options = cases[name, method]
        with transaction.atomic():
            call(method, reverse(f"api:{name}", kwargs=arguments), body, **(options[0] if options else {}))
            transaction.set_rollback(True)


def test_the_replies_of_a_whole_recovery_in_both_dialects(project, schema, call):
    bad = incident(project)[-1]
    redrive = Item.objects.filter(origin="release").last()

    for path, operations in schema["paths"].items():
        if "get" in operations and "{" not in path:
            for row in (call("get", path) or {}).get("results", [])[:2] if path.startswith("/api/") else ():
                if f"{path}{{id}}/" in schema["paths"]:
                    call("get", f"{path}{row['id']}/")
    call("get", f"/api/v1/items/{redrive.uuid}/")
    assert call("get", "/api/v1/items/?since=yesterday")["error"]["message_parts"]
    assert call("get", "/v1/projects")
    assert call("get", "/v1/durable/cohorts")["members"]
    assert call("get", f"/v1/durable/runs/{bad.uuid}")["checkpoints"]
    assert call("post", f"/v1/durable/cohorts/like?record={bad.uuid}")["proposals"]
    assert call("post", "/v1/durable/cohorts/replay?agent=summarizer&latest=true")["members"]
    run = "/v1/durable/runs/" + call("post", "/v1/durable/runs", {"run_id": uuid.uuid4(), "agent": "a"})["id"]
    call("post", f"{run}/checkpoints", {"label": "a", "result": 1})
    assert call("get", f"{run}/checkpoints")
    assert call("patch", run, {"status": "failed", "error": "boom"})["status"] == "failed"
    assert call("post", "/v1/durable/signals", {"item_id": "a"})["note"]
    assert call("post", "/v1/traces", export(span("ab" * 16, 1, attributes=model_call()))) == {}
    assert call("post", "/v1/traces", {"resourceSpans": "malformed"}, format="json")["message"]


def test_the_reports_of_damaged_runs(project, call, tmp_path):
    good = retrieval_run(tmp_path / "good")
    damages = (break_span, reword, lambda run: [file.write_bytes(b"\xff") for file in run.glob("*.*")], lambda run: 0)
    recovers = None
    for number, damage in enumerate(damages):
        damage(run := shutil.copytree(good, tmp_path / str(number)))
        recovers, _ = store.upload(project, io.BytesIO(zipped(run)), run.name, actor="tests", recovers=recovers)
    audit_sealed_runs()

    runs = [call("get", f"/api/v1/sealed-runs/{run.uuid}/") for run in project.sealed_runs.order_by("pk")]

    assert [(bool(run["report"]), bool(run["recovery"])) for run in runs] == [(True, False), *[(True, True)] * 3]


def test_repairs_that_fail_are_unsafe_or_were_erased(project, call):
    healthy = [{"on": "a", "tags": [1], "note": "a", "by": {"x": 1}}, {"on": "a", "tags": [], "by": {}}]
    found = incident_of(project, [{"active": True, "tags": 1, "text": "a", "by": {}}], healthy)
    decisions.decide(replayed(found, candidate={"code": 1}), approve=False, actor="tests")
    replayed(found)
    choices = {"on": {"from": "active", "values": [[True, "a"]]}, "note": "text"}
    decisions.decide(replayed(found, choices=choices), approve=True, actor="tests")

    for data_keys in ([], ["$.by"]):
        integrations.declare(project, "ats", actor="tests", data_keys=data_keys)
        for name, rows in (
            ("proposals", Proposal.objects),
            ("datasets", Dataset.objects),
            ("incidents", project.incidents),
        ):
            assert [call("get", f"/api/v1/{name}/{row}/")["id"] for row in rows.all()]
