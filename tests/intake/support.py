"""Spans as senders write them, in both encodings."""

import base64
import copy
import json
import uuid

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from papayya.ledger.models import Item

JSON, PROTOBUF = "application/json", "application/x-protobuf"
EPOCH = 1_780_000_000 * 10**9  # 2026-05-28T20:26:40Z


def new_trace():
    return uuid.uuid4().hex


def span(trace, id, parent=0, name="span", attributes=None, *, at=None, **more):
    """`at` is its start and end in milliseconds. By default a higher id lies inside a lower one."""
    start, end = at or (id, 1000 - id)
    return {
        "traceId": trace,
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(EPOCH + start * 10**6),
        "endTimeUnixNano": str(EPOCH + end * 10**6),
        "attributes": pairs(attributes or {}),
        **more,
    }


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def any_value(value):
    if type(value) is list:
        return {"arrayValue": {"values": [any_value(element) for element in value]}}
    if type(value) is dict:
        return {"kvlistValue": {"values": pairs(value)}}
    if type(value) is int:
        return {"intValue": str(value)}
    return {{str: "stringValue", bool: "boolValue", float: "doubleValue"}[type(value)]: value}


def call(text="A fine day.", finish="stop", tokens=(1000, 100)):
    """The attributes of a GenAI chat span."""
    message = {"role": "assistant", "parts": [{"type": "text", "content": text}], "finish_reason": finish}
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": tokens[0],
        "gen_ai.usage.output_tokens": tokens[1],
        "gen_ai.response.finish_reasons": [finish],
        "gen_ai.output.messages": json.dumps([message]),
    }


def chain(kind="CHAIN", **sides):
    """The attributes of an OpenInference span with an `input` and an `output`."""
    attributes = {"openinference.span.kind": kind}
    for side, value in sides.items():
        attributes |= {f"{side}.value": json.dumps(value), f"{side}.mime_type": JSON}
    return attributes


def export(*spans, resource=None):
    attributes = pairs(resource or {"service.name": "shop"})
    return {"resourceSpans": [{"resource": {"attributes": attributes}, "scopeSpans": [{"spans": list(spans)}]}]}


def as_protobuf(request):
    request = copy.deepcopy(request)
    for each in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in ("traceId", "spanId", "parentSpanId"):
            each[key] = base64.b64encode(bytes.fromhex(each[key])).decode()
    return ParseDict(request, ExportTraceServiceRequest()).SerializeToString()


def post(api, body, content_type=JSON, **headers):
    body = json.dumps(body) if type(body) is dict else body
    return api.generic("POST", "/v1/traces", body, content_type, headers=headers, CONTENT_TYPE=content_type)


def send(api, *spans, resource=None):
    response = post(api, export(*spans, resource=resource))
    assert (response.status_code, response.json()) == (200, {})


def item_of(trace):
    return Item.objects.get(uuid=trace)


def record_of(trace):
    """Without the trace's id, so that two traces can be compared."""
    body = item_of(trace).record.body
    return json.loads(body.replace(trace, "TRACE").replace(str(uuid.UUID(trace)), "TRACE"))


def labels_of(trace):
    return [step["label"] for step in record_of(trace)["steps"]]
