import gzip
import json
import uuid

import pytest


def chunks(body):
    return (body[start : start + 1000] for start in range(0, len(body), 1000))


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_a_chunked_post_is_read_whole(server, encoding):
    items = [{"id": str(uuid.uuid4()), "agent": "summarizer", "input": "x" * 5000} for _ in range(300)]
    body = json.dumps({"items": items}).encode()
    body = gzip.compress(body) if encoding == "gzip" else body

    headers = {"Content-Type": "application/json", "Content-Encoding": encoding}
    response = server.http.post("ingest/", content=chunks(body), headers=headers)

    assert response.request.headers["Transfer-Encoding"] == "chunked"
    assert (response.json()["stored"], response.json()["rejected"]) == (300, [])


def test_the_key_opens_its_own_project(server):
    assert server.http.get("project/").json()["name"] == server.project


def test_the_admin_signs_in_and_gets_its_style_sheets_with_debug_off(server):
    browser = server.login()

    assert browser.get("/admin/").url.path == "/admin/"
    assert browser.get("/static/unfold/css/styles.css").headers["Content-Type"].startswith("text/css")
    assert "URLconf" not in browser.get("/admin/nothing/").text
