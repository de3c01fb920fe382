"""boto3's Bedrock. Its calls are taken before they are signed, so a replay needs no AWS credentials.

botocore's events cannot be registered for clients that exist already, so this wraps `BaseClient._make_api_call`, as
OpenTelemetry's instrumentation does.
"""

from __future__ import annotations

import functools
import io
import sys
from collections.abc import Iterator
from typing import Any

from papayya.core import jsontext, values
from papayya.core.facts import size_of
from papayya.sdk.integrations import bodies, endpoints
from papayya.sdk.integrations.model_call import ModelCall, harmless, start, unseen
from papayya.sdk.recording.streams import Played

_STREAMS = {"ConverseStream": "stream", "InvokeModelWithResponseStream": "body"}


def patch(client: Any) -> None:
    send = client.BaseClient._make_api_call

    @functools.wraps(send)
    def sending(self: Any, operation: str, parameters: dict[str, Any]) -> Any:
        call = None
        service = self.meta.service_model.service_name
        if service == "bedrock-runtime" and operation in (*_STREAMS, "Converse", "InvokeModel"):
            call = start(lambda: _request(operation, parameters))
        elif service in ("bedrock-runtime", "bedrock-agent-runtime"):
            unseen(f"Bedrock's {operation}")
        if call is None:
            return send(self, operation, parameters)
        with call.watching():
            try:
                response = _recorded(call, self, operation) if call.answer else send(self, operation, parameters)
            except client.ClientError as error:
                status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
                call.wire |= {"status": status, "code": error.response.get("Error", {}).get("Code")}
                raise
        with harmless():
            _watch(call, operation, response)
        return response

    client.BaseClient._make_api_call = sending


def _request(operation: str, parameters: dict[str, Any]) -> endpoints.Request:
    body = dict(parameters)
    if type(body.get("body")) in (str, bytes):
        body |= jsontext.loads(body.pop("body"))
    label = endpoints.EMBED if "embed" in body["modelId"] else endpoints.LLM
    encoded = values.encode(body)[0]
    return endpoints.Request(label, operation, "", encoded, size_of(encoded))


def _recorded(call: ModelCall, client: Any, operation: str) -> dict[str, Any]:
    assert call.answer is not None
    value, metadata = call.answer.value, {"ResponseMetadata": {"HTTPStatusCode": 200, "HTTPHeaders": {}}}
    if (error := call.answer.error) is not None:
        raise error
    if status := (wire := call.answer.step["wire"]).get("status"):
        said = {"Code": wire["code"], "Message": call.answer.step["error"].get("message", "").partition(": ")[2]}
        raise client.exceptions.from_code(wire["code"])(
            {"Error": said, "ResponseMetadata": {"HTTPStatusCode": status}}, operation
        )
    if operation == "Converse":
        return value | metadata
    if operation == "InvokeModel":
        return {"body": _body(bodies.write(value, {})), "contentType": "application/json"} | metadata
    events = [{"chunk": {"bytes": bodies.write(e["chunk"], {})}} if "chunk" in e else e for e in value]
    return {_STREAMS[operation]: Played(events, call.played_out)} | metadata


def _watch(call: ModelCall, operation: str, response: dict[str, Any]) -> None:
    if operation == "Converse":
        call.end("complete", {key: part for key, part in response.items() if key != "ResponseMetadata"})
    elif operation == "InvokeModel":
        content = response["body"].read()
        response["body"] = _body(content)
        call.end("complete", bodies.read(content, "")[0])
    else:
        response[_STREAMS[operation]] = _Events(call, response[_STREAMS[operation]])


def _body(content: bytes) -> Any:
    return sys.modules["botocore.response"].StreamingBody(io.BytesIO(content), len(content))


class _Events:
    def __init__(self, call: ModelCall, source: Any) -> None:
        self._call, self._source = call, source
        self._seen: list[Any] = []
        call.trace.streaming[self._end] = None

    def __iter__(self) -> Iterator[Any]:
        with self._call.watching():
            for event in self._source:
                with harmless():
                    kept = {"chunk": bodies.unwrapped(event["chunk"]["bytes"])} if "chunk" in event else event
                    self._seen.append(values.encode(kept)[0])
                yield event
        self._end(whole=True)

    def close(self) -> None:
        self._end()
        self._source.close()

    def _end(self, *, whole: bool = False) -> None:
        self._call.trace.streaming.pop(self._end, None)
        self._call.deliver(self._seen, streamed=True, whole=whole)
