"""What the SDK's tests share: loopback stand-ins for a model provider and for an unreliable network."""

import gzip
import json
import subprocess
import sys
import textwrap
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from papayya.core import compression, jsontext, values
from papayya.core.fixture import file_name, write_fixture
from papayya.core.grading import grade
from papayya.core.validation import clean_record, serialise
from tests.support import Result

_DECODERS = {None: bytes, "gzip": gzip.decompress, "zstd": compression.decompress}


class Loopback:
    """Answers each POST with `self.answer(path, body)`: a status, and a JSON body or the text of an event stream."""

    def __init__(self, tls=None):
        self.requests = []
        self.released = threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                raw = self.rfile.read(int(self.headers["Content-Length"]))
                raw = _DECODERS[self.headers["Content-Encoding"]](raw)
                outer.requests.append((self.path, dict(self.headers), raw))
                status, body = outer.answer(self.path, json.loads(raw, parse_constant=_not_strict))
                sent = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                self.send_header("Content-Type", "text/event-stream" if isinstance(body, str) else "application/json")
                self.send_header("Content-Length", str(len(sent)))
                self.send_header("Retry-After", "0")
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(sent)

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *args: None  # a client that gave up
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
            self.url = f"https://localhost:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()


def _not_strict(word):
    raise AssertionError(f"{word} is not JSON")


class Wire(Loopback):
    """Keeps every message that it takes, resends too, so that "once" can be counted. `fault` makes it misbehave."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.items, self.signals, self.lost, self.fault = [], [], 0, None

    def answer(self, path, body):
        if self.fault == "hang":
            self.released.wait()
            return 503, {}
        if fault := self.fault(body) if callable(self.fault) else self.fault:
            return fault, {"error": {"code": "fault", "message": "Not now."}}
        if path == "/api/v1/signals/":
            self.signals.append(body)
            return 201, {"id": len(self.signals)}
        self.items += body["items"]
        self.lost += body.get("lost", 0)
        return 200, {"stored": len(body["items"]), "duplicates": 0, "rejected": []}


class Provider(Loopback):
    """Gives its `replies` in turn, and then the last one again."""

    def __init__(self):
        super().__init__()
        self.replies = []

    def answer(self, path, body):
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(body) if callable(reply) else reply
        return reply if isinstance(reply, tuple) else (200, reply)


def chat(text, finish="stop", **message):
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-4o-2024-08-06",
        "choices": [
            {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
        ],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


def chat_chunks(*pieces, finish="stop", usage=True):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o-2024-08-06"}
    chunks = [head | {"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    return chunks + [head | {"choices": [], "usage": chat("")["usage"]}] * usage


def events(chunks):
    return "".join((f"event: {c['type']}\n" if "type" in c else "") + f"data: {json.dumps(c)}\n\n" for c in chunks)


def execute(agent, value=None, **work):
    """The record as the server would store it."""
    record = agent.execute({"id": str(uuid.uuid4()), "input": values.encode(value)[0], **work})
    return clean_record(jsontext.loads(serialise(record)))


def replay(agent, record, answers="recorded"):
    work = {"id": record["id"], "input": record["input"], "recorded": record["steps"]}
    return clean_record(agent.execute(work | {"mode": "verify", "answers": answers}))


def labels(record):
    return [step["label"] for step in record["steps"]]


def save_fixture(folder, record, *, cost=None, symptom=None, guard=False):
    graded = grade(record)
    item = {
        "id": record["id"],
        "item_id": record["item_id"],
        "agent": record["agent"],
        "version": record["agent_version"],
        "tenant": record["partition_key"],
        "created_at": record.get("created_at"),
        "outcome": graded.outcome,
        "reason": graded.reason,
        "cost_usd": cost,
        "record": record,
        "steps": [{"outcome": step.outcome, "reason": step.reason, "cost_usd": None} for step in graded.steps],
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / file_name(record["item_id"], record["id"])
    path.write_text(json.dumps(write_fixture(item, cohort={}, symptom=symptom, guard=guard), indent=1))
    return path


def write(path, source):
    path.write_text("import papayya\n" + textwrap.dedent(source))
    return path


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=120)
    return Result(done.returncode, done.stdout, done.stderr)
