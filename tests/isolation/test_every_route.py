"""Every route of the API, by one set of rules. A new route fails here until a `cases_*.py` file gives it a request.

Each such file has `cases(project)`, which fills the project with data that holds MARKER and returns, by route name and
method, the path arguments, the body, and optionally more arguments for the test client.
"""

import importlib
from pathlib import Path

import pytest
from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.urls import get_resolver, reverse
from rest_framework.test import APIClient

from papayya.ledger.keys import create_key
from papayya.ledger.models import ApiKey, Project
from tests.factories import ProjectFactory
from tests.support import MARKER


def routes():
    for route in get_resolver().namespace_dict["api"][1].url_patterns:
        for method, action in list(route.callback.actions.items()):
            if method != "head":
                yield route.name, method, route.callback.cls.scopes[action]


@pytest.fixture
def cases(project):
    found = {}
    for file in sorted(Path(__file__).parent.glob("cases_*.py")):
        found |= importlib.import_module(f"tests.isolation.{file.stem}").cases(project)
    assert set(found) == {(name, method) for name, method, _ in routes()}
    return found


def client_for(project, scopes=ApiKey.SCOPES):
    return APIClient(headers={"X-Api-Key": create_key(project, "tests", scopes, actor="tests")[1]})


def send(client, cases, name, method):
    """The status, the text and the rows that result from one request, which is then undone."""
    arguments, body, *more = cases[name, method]
    options = more[0] if more else {} if method == "get" else {"format": "json"}
    with transaction.atomic():
        response = getattr(client, method)(reverse(f"api:{name}", kwargs=arguments), body, **options)
        text = b"".join(response).decode(errors="replace")
        rows = snapshot()
        transaction.set_rollback(True)
    return response.status_code, text, rows


def snapshot():
    models = [m for m in apps.get_models() if m._meta.app_config.name in settings.OUR_APPS]
    return {(model, row[model._meta.pk.attname]): row for model in models for row in model._base_manager.values()}


def touched(before, after, own):
    """The rows that changed or went, and the new rows that point at something which is not `own`."""
    changed = [key for key, row in before.items() if after.get(key) != row]
    attached = [
        (model, pk)
        for (model, pk), row in after.items()
        if (model, pk) not in before
        for field in model._meta.concrete_fields
        if field.is_relation and (target := (field.related_model, row[field.attname])) in before and target != own
    ]
    return changed + attached


def test_a_key_neither_sees_nor_touches_another_project(cases):
    stranger = ProjectFactory()
    client = client_for(stranger)
    before = snapshot()
    for name, method, _ in routes():
        status, text, after = send(client, cases, name, method)
        assert status < 500, (name, method)
        assert MARKER not in text, (name, method)
        assert not touched(before, after, (Project, stranger.pk)), (name, method)
        if cases[name, method][0]:
            assert status == 404, (name, method, text)


def test_control_the_owners_key_does_both(cases, project):
    client = client_for(project)
    before = snapshot()
    answers = {(name, method): send(client, cases, name, method) for name, method, _ in routes()}

    assert {
        route: text for route, (status, text, _) in answers.items() if status >= 300 and status not in (409, 410)
    } == {}
    assert MARKER in answers["item-list", "get"][1]
    assert touched(before, answers["triage-list", "post"][2], (Project, project.pk))


def test_every_route_needs_a_key_with_its_scope(cases, project):
    lacking = {scope: client_for(project, set(ApiKey.SCOPES) - {scope}) for scope in ApiKey.SCOPES}
    for name, method, scope in routes():
        url = reverse(f"api:{name}", kwargs=cases[name, method][0])
        assert getattr(APIClient(), method)(url).status_code == 401, name
        response = getattr(lacking[scope], method)(url)
        assert (response.status_code, response.json()["error"]["code"]) == (403, "missing_scope"), name


def test_every_route_refuses_an_unknown_parameter(cases, api):
    for name, method, _ in routes():
        response = getattr(api, method)(reverse(f"api:{name}", kwargs=cases[name, method][0]) + "?tennant=acme")
        assert (response.status_code, response.json()["error"]["code"]) == (400, "unknown_parameter"), name


def test_the_schema_lists_every_route_with_its_scope(client, db):
    paths = client.get("/api/schema/", headers={"Accept": "application/json"}).json()["paths"]
    stated = [op["x-key-scope"] for path, ops in paths.items() if path.startswith("/api/v1/") for op in ops.values()]

    assert sorted(stated) == sorted(scope for _, _, scope in routes())
