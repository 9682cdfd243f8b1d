"""Start the app and call it as its pages do, for the benchmarks."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any


class RefusedError(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status} {body[:300].decode(errors='replace')}")
        self.status = status


class Client:
    """With `address`, it stands for a visitor behind a proxy on the server's machine."""

    def __init__(self, port: int, address: str | None = None) -> None:
        self.port = port
        self._headers = {"Content-Type": "application/json"}
        self._headers |= {"X-Forwarded-For": address} if address else {}

    def call(self, path: str, token: str, **fields: Any) -> Any:
        return self.post(path, token, fields)

    def post(self, path: str, token: str, body: dict[str, Any] | bytes) -> Any:
        """Bytes go as they are, so that a timing can leave out the encoding."""
        with self.open(f"/api/{path}", body, Authorization=f"Bearer {token}") as response:
            return json.load(response)

    def compare(self, prompt: str, canvas: str, **more: Any) -> Generator[Any, None, None]:
        """Each update of a run in the Compare tab. Closing it is closing the tab."""
        session = uuid.uuid4().hex
        run = {"run": session, "prompt": prompt, "canvas": canvas, **more}
        event = {"data": [], "fn_index": 0, "session_hash": session, "event_data": run}
        with self.open("/gradio_api/queue/join", event) as response:
            response.read()
        with self.open(f"/gradio_api/queue/data?session_hash={session}") as stream:
            for line in stream:
                message = json.loads(line.removeprefix(b"data:").strip() or "{}")
                if message.get("msg") == "process_generating":
                    [text] = message["output"]["data"]
                    # After the first, Gradio sends a list of changes.
                    for update in [text] if isinstance(text, str) else [c[2] for c in text]:
                        yield json.loads(update)

    @contextmanager
    def open(
        self, path: str, body: Any = None, **headers: str
    ) -> Iterator[http.client.HTTPResponse]:
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            connection.request("POST" if content else "GET", path, content, self._headers | headers)
            with connection.getresponse() as response:
                if response.status != 200:
                    raise RefusedError(response.status, response.read())
                yield response


@contextmanager
def running(command: list[Any], **options: Any) -> Iterator[tuple[subprocess.Popen[str], Client]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            said = (line for line in server.stdout or () if line.startswith("graftlab is at"))
            if not (line := next(said, None)):
                raise RuntimeError("The server did not start.")
            yield server, Client(int(line.rsplit(":")[-1]))
        finally:
            server.kill()


@contextmanager
def scratch_home() -> Iterator[Path]:
    """With no tie to the user's own database or snapshots."""
    for variable in ("GRAFTLAB_DATABASE_URL", "GRAFTLAB_SNAPSHOTS"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def serve_command(home: Path, *flags: Any) -> list[Any]:
    graftlab = [sys.executable, "-m", "graftlab"]
    return [*graftlab, "serve", "--no-browser", "--port", "0", "--home", home, *flags]


def entry_for(pair: dict[str, Any]) -> dict[str, Any]:
    scores = {criterion["key"]: criterion["points"] for criterion in pair["criteria"]}
    if "outputs" not in pair:
        return {"key": pair["key"], "conflict": scores}
    return {"key": pair["key"], "scores": {"A": scores, "B": scores}, "choice": "A"}
