"""An OpenAI-compatible server on loopback whose replies a test scripts."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 50, 10


@dataclass
class Said:
    """A reply other than plain text. With a `status`, `error` is the body.

    `body` replaces the whole body. `drip` is the seconds between the spaces sent before it.
    """

    text: str | list | None = None
    finish: str = "stop"
    refusal: str | None = None
    status: int = 200
    error: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    reasoning: str | None = None
    usage: dict = field(default_factory=dict)
    body: object = None
    drip: float = 0


def prompt_of(body):
    return body["prompt"] if "prompt" in body else body["messages"][-1]["content"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.calls.append(body)
            self.server.headers.append({k.lower(): v for k, v in self.headers.items()})
        said = self.server.answer(body)
        said = said if isinstance(said, Said) else Said(said)
        choice = {"index": 0, "finish_reason": said.finish}
        if self.path.endswith("/chat/completions"):
            choice["message"] = {"role": "assistant", "content": said.text, "refusal": said.refusal}
            choice["message"]["reasoning"] = said.reasoning
        else:
            choice["text"] = said.text
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        reply = {"choices": [choice], "usage": usage | said.usage}
        reply = said.body or (reply if said.status == 200 else {"error": said.error})
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        spaces = 10_000 if said.drip else 0
        headers = {"Content-Type": "application/json", "Content-Length": spaces + len(data)}
        with suppress(ConnectionError):  # the client timed out, or was killed
            self.send_response(said.status)
            for name, value in (headers | said.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            for _ in range(spaces):
                self.wfile.write(b" ")
                time.sleep(said.drip)
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(answer):
    """`answer(body)` returns text or a Said. The server has `url`, `calls` and `headers`."""
    server = Server(("127.0.0.1", 0), Handler)
    server.answer, server.calls, server.headers, server.lock = answer, [], [], threading.Lock()
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
