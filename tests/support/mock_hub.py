"""As much of the Hub as huggingface_hub needs to keep files in one dataset repository."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPOSITORY, COMMIT = "lab/ratings", "c" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        if hub.down or REPOSITORY not in path:
            self.reply({"error": "No."}, 401)
        elif "/resolve/" in path:
            self.reply(hub.files[path.partition("/resolve/")[2].partition("/")[2]])
        else:
            siblings = [{"rfilename": name} for name in hub.files]
            self.reply({"id": REPOSITORY, "private": hub.private, "siblings": siblings})

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply({"files": [f | mode for f in json.loads(body)["files"]]})
        for change in map(json.loads, body.splitlines()):
            value = change["value"]
            if change["key"] == "file":
                self.server.files[value["path"]] = base64.b64decode(value["content"])
            elif change["key"] == "deletedFile":
                del self.server.files[value["path"]]
        url = f"{self.server.url}/datasets/{REPOSITORY}/commit/{COMMIT}"
        return self.reply({"commitUrl": url, "commitOid": COMMIT})

    def reply(self, content, status=200):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.files, hub.private, hub.down = {}, True, False
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        yield hub
        hub.shutdown()
