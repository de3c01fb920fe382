import json

import pytest
from django.core.management import call_command
from drf_spectacular.generators import SchemaGenerator
from rest_framework.test import APIClient

from papayya.ledger.keys import revoke_key
from papayya.ledger.models import ApiKey
from tests.factories import RecordFactory, make_items

AWKWARD = (
    '{"z":1,"a":1.0,"big":[9007199254740993,18446744073709551616,18446744073709551617],"e":1e+22,"zero":-0.0,'
    '"nul\\u0000":"\\u0000","plain":"\\\\u0000","half":"\\ud83d","emoji":"\\ud83d\\ude00"}'
)


def test_users_json_comes_back_exactly(api):
    record = RecordFactory(input=json.loads(AWKWARD), output=json.loads(AWKWARD))
    api.post("/api/v1/ingest/", json.dumps({"items": [record]}), content_type="application/json")

    assert api.get(f"/api/v1/items/{record['id']}/").content.decode().count(AWKWARD) == 2


def test_numbers_that_json_cannot_say_come_back_tagged(api):
    body = json.dumps({"items": [RecordFactory(item_id="a", input="?")]}).replace('"?"', "[NaN,1e999]")
    api.post("/api/v1/ingest/", body, content_type="application/json")

    assert api.get("/api/v1/items/a/").json()["record"]["input"] == [
        {"$papayya": "float", "value": "nan"},
        {"$papayya": "float", "value": "inf"},
    ]


def test_a_key_works_as_a_bearer_token_until_it_is_revoked(key):
    client = APIClient(headers={"Authorization": f"Bearer {key}"})
    assert client.get("/api/v1/project/").status_code == 200
    assert key.startswith("cpk_")
    assert key not in str(ApiKey.objects.values().get())

    revoke_key(ApiKey.objects.get(), actor="tests")

    assert client.get("/api/v1/project/").status_code == 401


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/v1/items/?tennant=acme", 400, 'Did you mean "tenant"?'),
        ("/api/v1/items/?tenant=", 400, "with a value"),
        ("/api/v1/items/?tenant=a&tenant=b", 400, "once"),
        ("/api/v1/items/?tenant=a%00b", 400, "U+0000"),
        ("/api/v1/items/?include_triaged=perhaps", 400, "true or false"),
        ("/api/v1/items/?cursor=cD1hYmM=", 400, "cursor"),
        ("/api/v1/items/a%00b/", 404, "nothing with that name"),
        ("/api/v1/items", 404, "End the path with a slash"),
        ("/api/v1/ingest/", 405, "GET"),
    ],
)
def test_every_error_has_one_form_and_a_request_id(api, path, status, words):
    response = api.get(path)

    assert response.status_code == status
    assert words in response.json()["error"]["message"]
    assert response.json()["error"]["code"]
    assert response["X-Request-Id"]


@pytest.mark.parametrize(
    "body", ["{", "[]", "[" * 100_000, '{"items": 3}', '{"itemz": []}', b"\xff\xfe\xfd"], ids=range(6)
)
def test_a_malformed_body_is_a_400(api, body):
    assert api.post("/api/v1/ingest/", body, content_type="application/json").status_code == 400


def test_pages_cover_a_list_once(api, project):
    make_items(project, 5, output="", created_at="2026-01-01")
    seen, url = [], "/api/v1/items/?limit=2&total=true"
    while url:
        page = api.get(url).json()
        seen, url = seen + [item["id"] for item in page["results"]], page["next"]

    assert len(set(seen)) == len(seen) == page["total"] == 5


def test_every_route_says_what_it_does_in_words_of_its_own(db):
    paths = SchemaGenerator().get_schema(public=True)["paths"]
    said = {
        (method, path): operation["description"].partition("Key scope:")[0]
        for path, operations in paths.items()
        for method, operation in operations.items()
    }

    assert [route for route, text in said.items() if not text or list(said.values()).count(text) > 1] == []


def test_the_schema_is_valid_and_complete(db, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", file=str(tmp_path / "schema.yaml"))
    assert "x-key-scope" in (tmp_path / "schema.yaml").read_text()
