"""The JSON calls behind the Annotate and Admin pages: `POST /api/GROUP/ACTION`.

They bypass Gradio's events, which would queue a rating behind a generation, and which cannot
tell the page that a call failed.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import ConfigDict, ValidationError, validate_call
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from graftlab.annotation.rating.raters import AccessError
from graftlab.engine.errors import InputError

Action = Callable[..., Any]


def add_actions(
    app: FastAPI,
    group: str,
    actions: Mapping[str, Action],
    admit: Callable[[str], tuple[Any, ...]],
    max_bytes: int,
) -> None:
    """`admit` turns a call's bearer token into the action's first arguments, or refuses it.

    The body's fields are the other arguments, checked against the action's annotations.
    """
    validated = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    checked = {name: validated(action) for name, action in actions.items()}

    async def call(request: Request) -> Response:
        try:
            given = admit(request.headers.get("authorization", "").removeprefix("Bearer").strip())
            if not (action := checked.get(request.path_params["action"])):
                return _reply({"error": "There is no such action. Reload the page."}, 404)
            fields = await _read_body(request, max_bytes)
            result = await run_in_threadpool(lambda: action(*given, **fields))
        except ValidationError as error:
            fault = error.errors()[0]
            return _reply({"error": f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."}, 400)
        except InputError as error:
            return _reply({"error": str(error)}, 403 if isinstance(error, AccessError) else 400)
        except (OSError, ClientDisconnect) as error:
            return _reply({"error": str(error)}, 503)
        return result if isinstance(result, Response) else _reply(result)

    app.add_route(f"/api/{group}/{{action}}", call, methods=["POST"])


async def _read_body(request: Request, max_bytes: int) -> dict[str, Any]:
    # Another site's page cannot send this type without asking first, and nobody answers it.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise InputError("Send the call as application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise InputError(f"This is over the limit of {max_bytes >> 10:,} kB. Send less.")
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("The call must be one JSON object.")
    return fields


def _reply(data: Any, status: int = 200) -> Response:
    return Response(json.dumps(data), status, {"Cache-Control": "no-store"}, "application/json")
