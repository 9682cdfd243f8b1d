"""The JSON calls behind the Annotate and Admin pages: `POST /api/GROUP/ACTION`.

They bypass Gradio's events, which would queue a rating behind a generation, and which cannot
tell the page that a call failed.
"""

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

from anyio import CapacityLimiter, to_thread
from pydantic import ConfigDict, ValidationError, validate_call
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ...annotation.rating.raters import AccessError
from ...engine.common.errors import InputError
from .rates import TooOftenError

Action = Callable[..., Any]

_THREADS = 40
log = logging.getLogger(__name__)


class TooLargeError(InputError):
    pass


def route_to(
    group: str,
    actions: Mapping[str, Action],
    admit: Callable[[Request], tuple[Any, ...]],
    max_bytes: int,
) -> Route:
    """`admit` turns a request into the action's first arguments, or refuses it.

    The body's fields are the other arguments, checked against the action's annotations.
    """
    validated = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    checked = {name: validated(action) for name, action in actions.items()}
    threads = CapacityLimiter(_THREADS)  # its own, so that no crowd in another tab holds it up

    async def call(request: Request) -> Response:
        try:
            given = admit(request)
            if not (action := checked.get(request.path_params["action"])):
                return _reply({"error": "There is no such action. Reload the page."}, 404)
            fields = _read_fields(await read_body(request, max_bytes))
            result = await to_thread.run_sync(lambda: action(*given, **fields), limiter=threads)
        except ValidationError as error:
            return refusal(first_fault(error))
        except InputError as error:
            return refusal(error)
        except ClientDisconnect:
            return Response(status_code=408)
        except OSError as error:
            log.error("%s", error)
            # The cause can name a path or the database's host.
            cause = str(error) if group == "admin" else "The server cannot reach its database."
            return _reply({"error": cause}, 503)
        return result if isinstance(result, Response) else _reply(result)

    return Route(f"/api/{group}/{{action}}", call, methods=["POST"])


def bearer(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer").strip()


async def read_body(request: Request, max_bytes: int) -> bytes:
    """One that says that it is too large is refused unread."""
    too_large = TooLargeError(f"This is over the limit of {max_bytes >> 10:,} kB. Send less.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    # Another site's page cannot send this type without asking first, and nobody answers it.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise InputError("Send the call as application/json.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise too_large
    return bytes(body)


def refusal(error: InputError) -> Response:
    statuses = {AccessError: 403, TooLargeError: 413, TooOftenError: 429}
    return _reply({"error": str(error)}, statuses.get(type(error), 400))


def first_fault(error: ValidationError) -> InputError:
    fault = error.errors()[0]
    return InputError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.")


def _read_fields(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError("The call must be one JSON object.")
    return fields


def _reply(data: Any, status: int = 200) -> Response:
    return Response(json.dumps(data), status, {"Cache-Control": "no-store"}, "application/json")
