"""A stand-in for a model provider, so that the example needs no key. It prints its address, and then each call."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        lines = dict(re.findall(r"^(\w+): (.*)$", request["messages"][-1]["content"], re.MULTILINE))
        answer = json.dumps({"merchant": lines["Merchant"], "total": lines["Total"]})
        reply = {
            "object": "chat.completion",
            "model": request["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer}}],
            "usage": {"prompt_tokens": 400, "completion_tokens": 20, "total_tokens": 420},
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_request(self, *_):
        print("call", flush=True)


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8590), Completions)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
