"""What every request passes first: only the pages' own routes, and only so large and so often.

Gradio also has routes that serve, fetch and store files, and show a session. None is let through.
"""

import re

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...engine.common.errors import InputError
from .api import read_body, refusal
from .rates import REQUESTS, Rates, visitor_of

MAX_BYTES = 2**20

_PAGES = re.compile(
    r"/(rate|config/?|theme\.css|favicon\.ico|manifest\.json|robots\.txt"
    r"|(page|manual|assets|static|svelte)/.+"
    r"|gradio_api/(info/?|app_id/?|startup-events|queue/data|heartbeat/[^/]+))?"
)
_TAB_CALLS = re.compile(r"/gradio_api/(queue/join|component_server|cancel)/?")
# These read their own bodies, once they know who calls.
_OWN_CALLS = re.compile(r"/api/(rate|admin|first-study)/[\w-]+")


class Gate:
    def __init__(self, app: ASGIApp, rates: Rates) -> None:
        self._app, self._rates = app, rates

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, path = Request(scope, receive), scope["path"]
        answer: ASGIApp = self._app
        try:
            self._rates.spend(REQUESTS, visitor_of(request))
            if request.method in ("GET", "HEAD") and _PAGES.fullmatch(path):
                pass
            elif request.method == "POST" and _TAB_CALLS.fullmatch(path):
                receive = _replaying(await read_body(request, MAX_BYTES), receive)
            elif request.method != "POST" or not _OWN_CALLS.fullmatch(path):
                answer = Response("There is no such page.", 404, media_type="text/plain")
        except InputError as error:
            answer = refusal(error)
        except ClientDisconnect:
            return None
        return await answer(scope, receive, send)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
