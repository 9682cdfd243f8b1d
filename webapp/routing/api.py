"""The JSON calls behind the Annotate and Admin pages: `POST /api/GROUP/ACTION`.

They bypass Gradio's events, which would queue a rating behind a generation, and which cannot
tell the page that a call failed.
"""

import json
import logging
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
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

MAX_FILE_BYTES = 4 * 2**30

_THREADS = 40
log = logging.getLogger(__name__)


class TooLargeError(InputError):
    pass


def route_to(
    group: str,
    actions: Mapping[str, Action],
    admit: Callable[[Request], tuple[Any, ...]],
    max_bytes: int,
    uploads: Mapping[str, Action] | None = None,
) -> Route:
    """`admit` turns a request into the action's first arguments, or refuses it.

    The body's fields are the other arguments, checked against the action's annotations. For one of
    `uploads`, the body is a file, whose path follows the first arguments, and the fields are in the
    address.
    """
    validated = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    uploads = uploads or {}
    checked = {name: validated(action) for name, action in {**actions, **uploads}.items()}
    threads = CapacityLimiter(_THREADS)  # its own, so that no crowd in another tab holds it up

    async def run(name: str, given: tuple[Any, ...], fields: Mapping[str, Any]) -> Any:
        return await to_thread.run_sync(lambda: checked[name](*given, **fields), limiter=threads)

    async def call(request: Request) -> Response:
        try:
            given, name = admit(request), request.path_params["action"]
            if name in uploads:
                with tempfile.TemporaryDirectory() as scratch:
                    file = await _receive_file(request, Path(scratch) / "upload")
                    result = await run(name, (*given, file), request.query_params)
            elif name in actions:
                result = await run(name, given, _read_fields(await read_body(request, max_bytes)))
            else:
                return _reply({"error": "There is no such action. Reload the page."}, 404)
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
    return b"".join([chunk async for chunk in _chunks(request, "application/json", max_bytes)])


async def _receive_file(request: Request, path: Path) -> Path:
    with path.open("wb") as file:
        async for chunk in _chunks(request, "application/octet-stream", MAX_FILE_BYTES):
            await to_thread.run_sync(file.write, chunk)
    return path


async def _chunks(request: Request, media_type: str, max_bytes: int) -> AsyncIterator[bytes]:
    """A body that says that it is too large is refused unread."""
    too_large = TooLargeError(f"This is over the limit of {max_bytes >> 10:,} kB. Send less.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    # Another site's page cannot send these types without asking first, and nobody answers it.
    if not request.headers.get("content-type", "").startswith(media_type):
        raise InputError(f"Send the call as {media_type}.")
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > max_bytes:
            raise too_large
        yield chunk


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
