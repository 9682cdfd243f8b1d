"""As much of the Hub as huggingface_hub needs, for one dataset and for models' repositories."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import huggingface_hub
from huggingface_hub import constants

from graftlab.engine.model import adapter_names

REPOSITORY = "lab/ratings"
ROUTE = re.compile(r"(?:/api)?(?:/datasets|/models)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?")


@dataclass
class Repository:
    """`versions` has the files at each commit."""

    private: bool = True
    files: dict = field(default_factory=dict)
    versions: dict = field(default_factory=dict)

    @property
    def commit(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, action, revision, path = ROUTE.fullmatch(self.path.partition("?")[0]).groups()
        repository = self.server.repositories.get(name)
        if self.server.down or not repository:
            return self.reply({"error": "No."}, 401)
        commit = revision if revision in repository.versions else repository.commit
        files = repository.versions.get(commit, repository.files)
        if action == "resolve":
            return self.reply(files[unquote(path)], commit=commit)
        if action == "tree":
            entry = {"type": "file", "oid": commit}
            return self.reply([entry | {"path": p, "size": len(data)} for p, data in files.items()])
        siblings = [{"rfilename": path} for path in files]
        about = {"id": name, "sha": commit, "private": repository.private, "siblings": siblings}
        return self.reply(about)

    do_HEAD = do_GET

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if hub.down:
            return self.reply({"error": "No."}, 401)
        if self.path == "/api/validate-yaml":
            return self.reply({})
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            private = asked.get("private") or asked.get("visibility") == "private"
            hub.repositories.setdefault(name, Repository(private))
            return self.reply({"url": f"{hub.url}/{name}"})
        name, action, *_ = ROUTE.fullmatch(self.path.partition("?")[0]).groups()
        if action == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply({"files": [f | mode for f in json.loads(body)["files"]]})
        repository = hub.repositories[name]
        for change in map(json.loads, body.splitlines()):
            value = change["value"]
            if change["key"] == "file":
                repository.files[value["path"]] = base64.b64decode(value["content"])
            elif change["key"] == "deletedFile":
                del repository.files[value["path"]]
        repository.versions[commit := repository.commit] = dict(repository.files)
        return self.reply({"commitUrl": f"{hub.url}/{name}/commit/{commit}", "commitOid": commit})

    def reply(self, content, status=200, commit=""):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub(monkeypatch, cache):
    """The client is pointed at it, and can send no request anywhere else."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.dataset, hub.down = Repository(), False
        hub.repositories = {REPOSITORY: hub.dataset}
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        # Both, as HF_ENDPOINT would at import.
        files = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setenv("HF_TOKEN", "hf_not_a_real_token")
        assert huggingface_hub.HfApi().endpoint == hub.url

        def only_the_mock(request):
            assert str(request.url).startswith(f"{hub.url}/"), request.url

        hooks = huggingface_hub.get_session().event_hooks
        monkeypatch.setitem(hooks, "request", [only_the_mock, *hooks["request"]])
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
            adapter_names._download.cache_clear()
