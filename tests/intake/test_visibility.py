import json
import uuid
from datetime import timedelta

from django.utils import timezone
from rest_framework.test import APIClient

from papayya.intake import refusals
from papayya.intake.models import Refusal
from papayya.ledger.models import Item
from replay.releases.superseding import superseded
from tests.factories import ProjectFactory, make_item
from tests.intake.support import call, chain, export, item_of, new_trace, post, send, span
from tests.replay.releases.support import deploy

QUIET = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}


def aspects(api, agent):
    return {each["name"]: each for each in api.get("/api/v1/visibility/", {"agent": agent}).json()["aspects"]}


def said(aspect):
    return " ".join(f"{lack['items']}: {lack['cause']} {lack['cure']}" for lack in aspect["lacks"])


def test_each_lack_of_a_traced_agent_has_its_cause_and_its_cure(api):
    whole, house = new_trace(), call() | {"gen_ai.request.model": "house", "gen_ai.input.messages": "[]"}
    send(api, span(whole, 1, attributes=chain(input="Why?", output="Because.")), span(whole, 2, 1, attributes=call()))
    send(api, span(new_trace(), 1, attributes=QUIET), span(new_trace(), 1, attributes=QUIET))
    send(api, span(new_trace(), 1, attributes=house, droppedAttributesCount=3))

    seen = aspects(api, "shop")

    shares = {"input": 0.5, "output": 0.5, "reply": 0.5, "price": 0.25, "verify": 0.25, "redrive": 0}
    assert {name: each["share"] for name, each in seen.items()} == shares
    assert "2: No span had an input" in said(seen["input"])
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in said(seen["input"])
    assert "2: A model call's span had no content" in said(seen["reply"])
    assert "2: A model call had no token counts" in said(seen["price"])
    assert '1: The model "house" has no price' in said(seen["price"])
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in said(seen["verify"])
    assert "1: Nothing can run the agent now. No version can run yet" in said(seen["redrive"])


def test_a_reply_that_cannot_be_read_is_named_by_its_step(api, project, cli):
    usage = {"model": "gpt-4o", "input_tokens": 1, "output_tokens": 1}
    for output in ({"usage": {"input_tokens": 1}, "said": ""}, "Fine.", "Fine."):
        make_item(project, steps=[{"label": "ask", "output": output, "llm": usage}], output="Done.")
    make_item(project, output="From the cache.")
    deploy(project)

    printed = cli("agents", "show", "summarizer").out

    assert " 66% have readable replies (2 of 3)" in printed
    assert '1: The step "ask" gives a reply that Papayya cannot read' in printed
    assert "100% can be re-driven (4 of 4)" in printed
    assert json.loads(cli("agents", "show", "summarizer", "--json").out)["aspects"] == [
        *aspects(api, "summarizer").values()
    ]


def counts(api):
    return {(row["route"], row["code"]): row["count"] for row in api.get("/api/v1/refusals/").json()["refusals"]}


def test_what_was_not_stored_is_counted_by_route_and_cause(api, project, admin_client):
    for _ in range(2):
        post(api, {"spans": [1], "other": 1})
    post(api, export(span(new_trace(), 1, 0, "GET /")))
    post(api, export(span("x", 1)))
    post(APIClient(headers={"X-Api-Key": "cpk_wrong"}), {})
    api.post("/api/v1/ingest/", {"items": [{"id": 1}, {"id": 2}, {"id": str(uuid.uuid4()), "agent": "a"}]})
    api.patch(f"/v1/durable/runs/{uuid.uuid4()}", {"status": "completed"})
    api.get(f"/v1/durable/runs/{uuid.uuid4()}")  # the published client asks this before every run
    for path in ("/v1/logs", "/v1/traces/v1/traces"):
        api.post(path, {})
    send(api, span(new_trace(), 1, attributes=call()))

    assert counts(api) == {
        ("/v1/traces", "no_spans"): 2,
        ("/v1/traces", "not_understood"): 1,
        ("/v1/traces", "rejected_spans"): 1,
        ("/v1/traces", "authentication_failed"): 1,
        ("/api/v1/ingest/", "invalid"): 2,
        ("/v1/durable/runs/ID", "not_found"): 1,
        ("/v1/logs", "not_served"): 1,
        ("an unknown path", "not_found"): 1,
    }
    assert [row["last_key"] for row in refusals.recent(ProjectFactory())] == [""] * 3
    assert "8 times in the last 7 days" in admin_client.get("/admin/").text
    assert "GET /" in admin_client.get("/admin/intake/refused/").text

    Refusal.objects.update(last_at=timezone.now() - timedelta(days=8))
    refusals.forget_old()
    assert (counts(api), Refusal.objects.count()) == ({}, 0)


def test_one_record_that_is_too_deep_to_parse_costs_no_other(api):
    items = [{"id": str(uuid.uuid4()), "agent": "a", "output": output} for output in ("DEEP", "]]] {")]
    body = json.dumps({"items": items}).replace('"DEEP"', "[" * 990 + "]" * 990)

    receipt = api.post("/api/v1/ingest/", body, content_type="application/json").json()

    assert (receipt["stored"], [each["code"] for each in receipt["rejected"]]) == (1, ["too_deep"])
    assert Item.objects.get().record.load()["steps"][0]["output"] == "]]] {"


def test_a_later_turn_of_a_conversation_supersedes_nothing_and_a_later_attempt_does(api):
    first = {}
    for name in ("session.id", "gen_ai.conversation.id", "papayya.item_id"):
        first[name] = new_trace()
        send(api, span(first[name], 1, attributes=call("") | {name: name}, at=(0, 1)))
        send(api, span(new_trace(), 1, attributes=call("You are welcome.") | {name: name}, at=(5, 6)))

    assert list(Item.objects.filter(superseded())) == [item_of(first["papayya.item_id"])]
    assert item_of(first["session.id"]).item_id == "session.id"
