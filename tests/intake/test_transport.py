import base64
import gzip
import json
import re

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from rest_framework.test import APIClient

from papayya.core import limits
from papayya.intake.otlp import receiving
from papayya.ledger.keys import create_key
from papayya.ledger.models import Item
from papayya.sdk.traces.spans import MOST_SPANS
from tests.factories import ProjectFactory, make_item
from tests.intake.support import (
    JSON,
    PROTOBUF,
    as_protobuf,
    call,
    chain,
    export,
    item_of,
    new_trace,
    post,
    record_of,
    send,
    span,
)


def message_of(response):
    return (
        response.json()["message"] if response["Content-Type"] == JSON else Status.FromString(response.content).message
    )


def test_one_span_gives_the_same_record_in_every_spelling(api):
    values = {"n": 42, "least": -(2**63), "ratio": 1.0, "yes": False, "none": "", "list": [0, {"deep": "é\x00"}]}
    traces = [new_trace() for _ in range(4)]
    binary, text, bare, upper = (
        export(span(trace, 0xAB, attributes=call(tokens=(42, 7)) | {"papayya.input": values})) for trace in traces
    )
    bare = json.dumps(bare).replace('"intValue": "42"', '"intValue": 42').replace('"name"', '"unknown": 1, "name"')
    upper = json.dumps(upper).replace(traces[3], traces[3].upper()).replace("00ab", "00AB")

    answers = [post(api, as_protobuf(binary), PROTOBUF), post(api, text), post(api, bare), post(api, upper)]

    assert [(each.status_code, each["Content-Type"], each.content) for each in answers] == [
        (200, PROTOBUF, b""),
        *[(200, JSON, b"{}")] * 3,
    ]
    first, *others = (json.dumps(record_of(trace)) for trace in traces)
    assert others == [first] * 3
    assert json.dumps(record_of(traces[0])["input"]) == json.dumps(values)
    assert record_of(traces[0])["steps"][0]["llm"]["input_tokens"] == 42


@pytest.mark.parametrize("encoding", [JSON, PROTOBUF])
def test_a_gzipped_body_a_cut_one_and_one_that_inflates_past_the_limit(api, encoding):
    request = export(span(new_trace(), 1, attributes=call()))
    body = gzip.compress(as_protobuf(request) if encoding == PROTOBUF else json.dumps(request).encode())
    bomb = gzip.compress(b" " * (limits.REQUEST_BYTES + 1), 1)

    whole, cut, large = (post(api, each, encoding, **{"Content-Encoding": "gzip"}) for each in (body, body[:-12], bomb))

    assert [each.status_code for each in (whole, cut, large)] == [200, 400, 413]
    assert {each["Content-Type"] for each in (whole, cut, large)} == {encoding}
    assert "cut off" in message_of(cut)
    assert "64 MiB" in message_of(large)
    assert Item.objects.count() == 1


@pytest.mark.parametrize(("body", "encoding"), [(b"", PROTOBUF), (b"", JSON), (b"{}", f"{JSON}; charset=utf-8")])
def test_an_empty_request_succeeds_whatever_it_accepts(api, body, encoding):
    assert post(api, body, encoding, Accept=PROTOBUF).status_code == 200


def with_value(value):
    return export(span(new_trace(), 1) | {"attributes": [{"key": "a", "value": value}]})


@pytest.mark.parametrize(
    ("body", "encoding", "status", "words"),
    [
        (b"\xff\xff\xff", PROTOBUF, 400, "Check its Content-Type"),
        (b"{", JSON, 400, "not JSON"),
        (b"[]", JSON, 400, "must be an object"),
        ({"resourceLogs": [{}]}, JSON, 400, 'has "resourceLogs", and no span'),
        ({"resourceSpans": [{"libraries": [{"spans": [{}]}]}]}, JSON, 400, 'has "libraries", and no span'),
        ({"resourceSpans": [3]}, JSON, 400, "resourceSpans must be a list of objects"),
        (with_value({"intValue": "4.5"}), JSON, 400, "intValue must be a 64-bit whole number, not 4.5"),
        (with_value({"doubleValue": []}), JSON, 400, "doubleValue must be a number"),
        (b"a=1", "text/plain", 415, PROTOBUF),
    ],
    ids=range(9),
)
def test_what_cannot_be_decoded_is_refused_with_a_status(api, body, encoding, status, words):
    response = post(api, body, encoding)
    assert (response.status_code, words in message_of(response)) == (status, True), message_of(response)


def test_too_many_spans_are_refused_with_the_limit(api):
    response = post(api, export(*[{}] * (MOST_SPANS + 1)))
    assert (response.status_code, "100,000" in message_of(response)) == (413, True)


def test_a_bad_span_or_name_is_rejected_by_name_and_costs_no_other_trace(api):
    good, badly_named = new_trace(), new_trace()
    named = export(
        span(good, 1, attributes=call()), span(badly_named, 1, attributes=call() | {"papayya.tenant": "a\0"})
    )

    partial = ExportTraceServiceResponse.FromString(post(api, as_protobuf(named), PROTOBUF).content).partial_success
    bad_ids = post(api, export(span("not-hex", 1), span("0" * 32, 1))).json()["partialSuccess"]

    assert partial.rejected_spans == 1
    assert f"Trace {badly_named}: partition_key holds the character U+0000" in partial.error_message
    assert (bad_ids["rejectedSpans"], "32 hex digits" in bad_ids["errorMessage"]) == ("2", True)
    assert Item.objects.get() == item_of(good)
    status = api.get("/api/v1/otlp/").json()
    assert (status["rejected_spans"], status["last_rejection"]) == (3, bad_ids["errorMessage"])


def test_awkward_values_come_back_exactly_even_after_being_held(api):
    trace, output = new_trace(), {"nul\x00": "\x00", "half": "\ud83d", "big": 2**64 + 1}
    send(api, span(trace, 2, 1, "a\x00b", chain("TOOL", output=output)))
    send(api, span(trace, 1, attributes=chain() | {"papayya.output": [float("inf")]}))

    tool, ending = record_of(trace)["steps"]
    assert (tool["label"], tool["output"]) == ("a\\x00b", output)
    assert ending["output"] == [{"$papayya": "float", "value": "inf"}]


def test_a_key_needs_the_record_scope_and_reaches_its_own_project_only(api, project):
    def client(owner, *scopes):
        return APIClient(headers={"Authorization": f"Bearer {create_key(owner, 'k', scopes, actor='tests')[1]}"})

    trace, other = new_trace(), ProjectFactory()
    send(api, span(trace, 2, 1, "ours", call()))
    send(client(other, "record"), span(trace, 1, 0, "theirs", chain()))
    anonymous, reader = post(APIClient(), b"", PROTOBUF), post(client(project, "read"), {})

    assert (anonymous.status_code, "X-Api-Key" in message_of(anonymous)) == (401, True)
    assert (reader.status_code, '"record"' in message_of(reader)) == (403, True)
    assert [(item.project, item.steps.count()) for item in Item.objects.all()] == [(other, 1)]


def test_a_trace_never_overwrites_an_item_that_came_another_way(api, project):
    item = make_item(project)
    answer = post(api, export(span(item.uuid.hex, 1, attributes=call("")))).json()

    assert "did not come by OTLP" in answer["partialSuccess"]["errorMessage"]
    assert Item.objects.get().outcome == "ok"


def test_a_database_that_is_away_gets_an_answer_that_exporters_retry(api, monkeypatch):
    def away(*args, **kwargs):
        raise OperationalError("connection refused")

    monkeypatch.setattr(receiving, "ingest", away)
    response = post(api, as_protobuf(export(span(new_trace(), 1, attributes=call()))), PROTOBUF)

    assert (response.status_code, response["Retry-After"], response["Content-Type"]) == (503, "1", PROTOBUF)


def test_a_request_takes_the_same_number_of_queries_whatever_its_size(api):
    def queries(size):
        traces = [new_trace() for _ in range(2 * size)]
        send(api, *(span(trace, 2, 1, attributes=call()) for trace in traces[:size]))
        roots = [span(trace, 1, attributes=chain()) for trace in traces[:size]]
        with CaptureQueriesContext(connection) as captured:
            send(api, *roots, *(span(trace, 2, 1, attributes=call()) for trace in traces[size:]))
        return len(captured)

    queries(1)  # the agent and its shapes are new only once
    assert queries(2) == queries(200)


def test_a_request_may_hold_more_traces_than_a_batch(api):
    send(api, *(span(new_trace(), 1, attributes=call()) for _ in range(limits.BATCH_ITEMS + 1)))
    assert Item.objects.count() == limits.BATCH_ITEMS + 1


def test_the_spellings_of_trace_stores_are_stored(api):
    snake, tempo = new_trace(), new_trace()
    first = json.dumps(export(span(snake, 1, attributes=call(""))))
    first = re.sub(r'"[a-z]+[A-Z]\w*":', lambda key: re.sub("[A-Z]", r"_\g<0>", key[0]).lower(), first)
    second = span(base64.b64encode(bytes.fromhex(tempo)).decode(), 1, attributes=call(""))

    answers = [post(api, first), post(api, {"batches": [{"instrumentationLibrarySpans": [{"spans": [second]}]}]})]

    assert ("start_time_unix_nano" in first, [answer.json() for answer in answers]) == (True, [{}, {}])
    assert [item_of(trace).reason for trace in (snake, tempo)] == ["empty_string"] * 2


@pytest.mark.parametrize("depth", [110, 1_000])
def test_a_span_that_is_nested_too_deep_costs_no_other(api, depth):
    good, deep = new_trace(), span(new_trace(), 1) | {"attributes": [{"key": "a", "value": "DEEP"}]}
    body = json.dumps(export(deep, span(good, 1, attributes=call('Brackets in text: ["{'))))

    answer = post(api, body.replace('"DEEP"', '{"arrayValue":{"values":[' * depth + "]}}" * depth)).json()

    assert "nested over 100" in answer["partialSuccess"]["errorMessage"]
    assert Item.objects.get() == item_of(good)


def test_a_body_whose_spans_are_not_where_they_belong_is_refused(api):
    spans = {"spans": [span(new_trace(), 1, attributes=call())]}
    for body in (spans, {"scopeSpans": [spans]}, {"resourceSpans": [spans]}):
        response = post(api, body)
        assert (response.status_code, "no span in" in response.json()["message"]) == (400, True)
    assert post(api, b"\x12\x02hi", PROTOBUF).status_code == 400
