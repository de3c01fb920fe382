"""A model provider on loopback that speaks each API, whole or streamed, as the request asks.

It calls the first tool that a request offers, and gives its `text` once the request holds that tool's result.
"""

import base64
import gzip
import itertools
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

from tests.sdk.support import chat, chat_chunks

RESULTS = ('"role": "tool"', "function_call_output", "functionResponse")
SSE, FRAMES = "text/event-stream", "application/vnd.amazon.eventstream"


class Provider:
    def __init__(self):
        self.text, self.cut, self.arguments = "It left on Monday.", False, {"order": "A-1"}
        self.tool = None  # the one to call, if not the first
        self.script = []  # (status, content type, pieces) for the next requests
        self.requests, self.gzip = [], False
        self.between_pieces = lambda: None
        self._ids = itertools.count()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
                outer.requests.append((self.path, dict(self.headers), body))
                status, kind, pieces = outer.script.pop(0) if outer.script else outer.answer(self.path, body)
                self.send_response(status)
                for name, value in (("Content-Type", kind), ("Transfer-Encoding", "chunked"), ("Retry-After-Ms", "1")):
                    self.send_header(name, value)
                if outer.gzip:
                    self.send_header("Content-Encoding", "gzip")
                    pieces = [gzip.compress(b"".join(pieces))]
                self.send_header("Connection", "close")
                self.end_headers()
                for piece in pieces:
                    if piece is None:  # the connection is lost
                        return
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                    outer.between_pieces()
                self.wfile.write(b"0\r\n\r\n")

            do_GET = do_POST

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *args: None  # a client that gave up
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, body):
        streamed = body.get("stream") or "stream" in path
        call = self._call(body)
        for part, speak in (
            ("/chat/completions", self._chat),
            ("/responses", self._responses),
            ("/v1/messages", self._anthropic),
            ("enerateContent", self._gemini),
            ("/interactions", self._interaction),
            ("/api/chat", self._ollama),
            ("/converse", self._converse),
            ("/invoke", self._invoke),
        ):
            if part in path:
                return speak(streamed, call)
        return whole({"object": "list", "data": []})

    def _call(self, body):
        if not body.get("tools") or any(mark in json.dumps(body) for mark in RESULTS):
            return None
        first = body["tools"][0]
        name = first.get("name") or (first.get("function") or first["functionDeclarations"][0])["name"]
        return {"id": f"call_{next(self._ids)}", "name": self.tool or name, "arguments": json.dumps(self.arguments)}

    def _pieces(self):
        return [self.text[:7], self.text[7:]]

    def _chat(self, streamed, call):
        finish = "tool_calls" if call else "length" if self.cut else "stop"
        calls = call and [{"index": 0, "id": call.pop("id"), "type": "function", "function": call}]
        if not streamed:
            return whole(chat(None, finish, tool_calls=calls) if call else chat(self.text, finish))
        chunks = chat_chunks(*([None] if call else self._pieces()), finish=finish)
        chunks[0]["choices"][0]["delta"] |= {"role": "assistant", "tool_calls": calls}
        return events([*chunks, "[DONE]"])

    def _responses(self, streamed, call):
        part = {"type": "output_text", "text": self.text, "annotations": []}
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
        if call:
            item = call | {"type": "function_call", "call_id": call["id"], "id": "fc_1", "status": "completed"}
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        head = {"id": f"resp_{next(self._ids)}", "object": "response", "created_at": 1, "model": "gpt-4o-2024-08-06"}
        head |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        reply = head | {"status": "completed", "output": [item], "usage": usage}
        if self.cut and not call:
            reply |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        if not streamed:
            return whole(reply)
        at = {"item_id": item["id"], "output_index": 0, "content_index": 0, "logprobs": []}
        deltas = [] if call else [{"type": "response.output_text.delta", "delta": p} | at for p in self._pieces()]
        sent = [
            {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
            {"type": "response.output_item.added", "output_index": 0, "item": item | ({} if call else {"content": []})},
            *deltas,
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": f"response.{reply['status']}", "response": reply},
        ]
        return events([event | {"sequence_number": number} for number, event in enumerate(sent)])

    def _message(self):
        stop = "max_tokens" if self.cut else "end_turn"
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
        usage = {"input_tokens": 100, "output_tokens": 20}
        return head | {"content": [{"type": "text", "text": self.text}], "stop_reason": stop, "usage": usage}

    def message_events(self):
        message = self._message()
        start = message | {"content": [], "stop_reason": None, "usage": {"input_tokens": 100, "output_tokens": 1}}
        deltas = [{"type": "text_delta", "text": piece} for piece in self._pieces()]
        return [
            {"type": "message_start", "message": start},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": {"output_tokens": 20}},
            {"type": "message_stop"},
        ]

    def _anthropic(self, streamed, call):
        return events(self.message_events()) if streamed else whole(self._message())

    def _invoke(self, streamed, call):
        if not streamed:
            return whole(self._message())
        encoded = (base64.b64encode(json.dumps(event).encode()).decode() for event in self.message_events())
        return 200, FRAMES, [frame("chunk", {"bytes": event}) for event in encoded]

    def _gemini(self, streamed, call):
        def body(part, **end):
            usage = {"promptTokenCount": 100, "candidatesTokenCount": 20 if end else 3}
            candidate = {"content": {"role": "model", "parts": [part]}, **end}
            return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "gemini-2.5-flash"}

        if call:
            return whole(body({"functionCall": {"name": call["name"], "args": self.arguments}}, finishReason="STOP"))
        end = {"finishReason": "MAX_TOKENS" if self.cut else "STOP"}
        first, rest = self._pieces()
        return (
            events([body({"text": first}), body({"text": rest}, **end)])
            if streamed
            else whole(body({"text": self.text}, **end))
        )

    def _interaction(self, streamed, call):
        steps = [{"type": "model_output", "content": [{"type": "text", "text": self.text}]}]
        usage = {"total_input_tokens": 100, "total_output_tokens": 20}
        status = "incomplete" if self.cut else "completed"
        return whole({"id": "v1_1", "model": "gemini-2.5-flash", "status": status, "steps": steps, "usage": usage})

    def _ollama(self, streamed, call):
        def body(text, **end):
            return {
                "model": "deepseek-r1:8b",
                "message": {"role": "assistant", "content": text},
                "done": bool(end),
                **end,
            }

        end = {"done_reason": "length" if self.cut else "stop", "prompt_eval_count": 100, "eval_count": 20}
        if not streamed:
            return whole(body(self.text, **end))
        lines = [*map(body, self._pieces()), body("", **end)]
        return 200, "application/x-ndjson", [json.dumps(line).encode() + b"\n" for line in lines]

    def _converse(self, streamed, call):
        stop = {"stopReason": "max_tokens" if self.cut else "end_turn"}
        counts = {"usage": {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}, "metrics": {"latencyMs": 1}}
        if not streamed:
            return whole(
                {"output": {"message": {"role": "assistant", "content": [{"text": self.text}]}}} | stop | counts
            )
        deltas = [frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": p}}) for p in self._pieces()]
        ending = [frame("messageStop", stop), frame("metadata", counts)]
        return 200, FRAMES, [frame("messageStart", {"role": "assistant"}), *deltas, *ending]


def whole(body, status=200):
    return status, "application/json", [json.dumps(body).encode()]


def events(sent):
    def spelt(event):
        if type(event) is str:
            return f"data: {event}\n\n"
        return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"

    return 200, SSE, [spelt(event).encode() for event in sent]


def frame(name, payload, sort="event"):
    """One message of AWS's event stream."""
    head = b""
    for key, value in ((f":{sort}-type", name), (":content-type", "application/json"), (":message-type", sort)):
        head += bytes([len(key)]) + key.encode() + b"\x07" + len(value).to_bytes(2) + value.encode()
    body = json.dumps(payload).encode()
    message = struct.pack(">II", len(head) + len(body) + 16, len(head))
    message += crc32(message).to_bytes(4) + head + body
    return message + crc32(message).to_bytes(4)
