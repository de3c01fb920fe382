"""Ingest stores the keys that it does not check as they came, so whatever reads them must expect anything."""

import pytest

from papayya.site.admin.display import url_of
from tests.console.support import see
from tests.factories import make_item
from tests.replay.releases.support import deploy, execute, start

OF_A_STEP = (
    *("started_at", "input_digest", "reused", "skipped", "stream", "stream_key", "grounding", "span"),
    *("parent", "number", "code", "awaited", "returned", "effect", "external"),
)


@pytest.mark.parametrize("odd", [1767225600, "yesterday", [1], {"a": [1]}, True])
def test_an_unchecked_key_breaks_no_page_and_no_command(project, staff, api, cli, odd):
    extra = {"checks": [{"name": odd, "error": odd}], "llm": {"provider_stop_reason": odd}, "duration_ms": 5}
    step = {"label": "ask", "input": "q", "output": "a"} | dict.fromkeys(OF_A_STEP, odd) | extra
    record = {"steps": [step], "output": "", "trace": odd, "steps_dropped": odd, "metadata": odd}
    item = make_item(project, **record)

    assert "ask" in see(staff, url_of(item))
    assert cli("items", "show", item.uuid).code == 0
    assert cli("pull", "--agent", "summarizer").code == 0
    for route in ("", "/checkpoints"):
        assert api.get(f"/v1/durable/runs/{item.uuid}{route}").status_code == 200
    assert api.post("/api/v1/sealed-runs/seal/", {"item": str(item.uuid)}).status_code in (201, 409)

    deploy(project)
    release = start(project, reuse_recorded=True, effects="defer")
    execute(record)
    assert "ask" in see(staff, url_of(release, "diff"), item=item.uuid)


def test_an_effect_that_was_left_out_says_so(project, staff):
    item = make_item(project, steps=[{"label": "save", "skipped": True}])

    assert "deferred" in see(staff, url_of(item))
