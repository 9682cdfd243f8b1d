"""One call to an OpenAI-compatible server: sending it in time, and what each fault means."""

import json
import re
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal

from ..common.errors import InputError
from .budget import Tokens
from .completion import CUT_OFF, read_completion
from .credentials import KEYS, is_openai, key_for
from .dialect import Call, Dialect
from .endpoint import Endpoint
from .reply_cache import Reply

NO_CONNECTION, NOT_A_COMPLETION = "no connection", "not a completion"
TOO_LONG = "rejected as too long"

_ABOUT_LENGTH = re.compile(r"context|too long")
_UNSAFE = re.compile(r"content.?(?:filter|policy)|invalid_prompt|flagged|moderation")
# Not "exceeded your quota", which some servers say of a limit for each minute.
_NO_CREDIT = re.compile(r"insufficient.(?:quota|credit|balance)|credit.balance|billing_hard_limit")
_PLAIN_HEADERS = {"host", "accept", "content-type", "content-length", "user-agent"}


class NoReplyError(Exception):
    """`cost` is what the server may have billed, and `wait` the seconds that it asked for."""

    def __init__(
        self, reason: str, retryable: bool, cost: Tokens | None = None, wait: float = 0
    ) -> None:
        super().__init__(reason)
        self.retryable, self.cost, self.wait = retryable, cost or Tokens(), wait


class ChangedCallError(NoReplyError):
    """The dialect now has another call for this query, which can be sent at once."""

    def __init__(self, cost: Tokens | None = None) -> None:
        super().__init__("changed", True, cost)


class Transport:
    def __init__(self, endpoint: Endpoint, dialect: Dialect) -> None:
        import openai  # slow, and most commands never call an endpoint

        assert endpoint.url
        self._endpoint, self._dialect, self._key = endpoint, dialect, key_for(endpoint.url)
        hooks = {} if is_openai(endpoint.url) else {"request": [self._withhold_headers]}
        # Only a call on an event loop can be ended while its server still drips bytes.
        self._client = openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key=self._key or "none",
            timeout=endpoint.timeout,
            max_retries=0,  # the client retries, so that each try counts against the budget
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False, event_hooks=hooks),
        )
        self._open = ExitStack()
        self._loop = self._open.enter_context(start_blocking_portal())

    def send(self, call: Call) -> tuple[Reply, Tokens]:
        """Raises NoReplyError for a fault of this call, and InputError for one of every call."""
        import openai

        try:
            return self._read(call, json.loads(self._loop.call(self._post, call)))
        except (TimeoutError, openai.APITimeoutError):
            raise NoReplyError("timed out", True, call.most) from None
        except openai.APIConnectionError as error:
            reached = type(error.__cause__).__name__ != "ConnectError"
            raise NoReplyError(NO_CONNECTION, True, call.most if reached else None) from None
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise self._explain(call, error.status_code, error.body, wait) from None
        except InputError:
            raise
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise NoReplyError(NOT_A_COMPLETION, True, call.most) from None

    def close(self) -> None:
        with self._open:
            self._loop.call(self._client.close)

    async def _post(self, call: Call) -> bytes:
        route = "/completions" if call.query.raw else "/chat/completions"
        with anyio.fail_after(self._endpoint.timeout):
            return await self._client.post(route, body=call.body, cast_to=bytes)

    def _read(self, call: Call, body: Any) -> tuple[Reply, Tokens]:
        # A router that has begun to answer can no longer change the status.
        if not body.get("choices") and type(status := body["error"]["code"]) is int:
            raise self._explain(call, status, body["error"])
        dialect = self._dialect
        read = read_completion(body, call.query, dialect.starts_thinking)
        dialect.starts_thinking |= read.only_closed_thinking
        if read.reasoned and read.fault.startswith(CUT_OFF):
            dialect.reasons = True
            if self._has_changed(call):
                raise ChangedCallError(read.used or call.most)
        dialect.tell(call)
        text = self._without_key(read.text).encode(errors="replace").decode()
        return Reply(text, read.fault, call.changes), read.used or call.most

    def _explain(self, call: Call, status: int, body: Any, wait: str = "") -> Exception:
        url, said = self._endpoint.url, " ".join(self._without_key(_words(body)).split())
        complaint = f"{said} {_words(body, ('type', 'code', 'param'))}".lower()
        if status == 402 or _NO_CREDIT.search(complaint):
            return InputError(
                f"{url} says that the account has no credit left (HTTP {status}). Add some, and "
                "run this again: no reply is lost."
            )
        if status in (408, 409, 429) or status >= 500:
            seconds = float(wait) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", wait) else 0
            return NoReplyError(f"HTTP {status}", True, wait=seconds)
        if status in (400, 403, 422) and _UNSAFE.search(complaint):
            return NoReplyError("rejected as unsafe", retryable=False)
        if status in (400, 413, 422):
            too_long = status == 413 or _ABOUT_LENGTH.search(complaint)
            if not (self._dialect.learn_size(complaint) or too_long):
                self._dialect.learn_refusal(call, complaint)
            if self._has_changed(call):
                return ChangedCallError()
            if too_long:
                return NoReplyError(TOO_LONG, retryable=False)
        if status in (401, 403):  # the server's words may quote part of the key
            return InputError(
                f"{url} refused the request (HTTP {status}). Check its key: OPENAI_API_KEY "
                f"for OpenAI, or {KEYS}=ADDRESS=KEY for any other server."
            )
        return InputError(
            f"{url} answered HTTP {status}: {said[:300]} Check the address, which often ends in "
            f"/v1, the model {self._endpoint.model!r} and its settings."
        )

    def _has_changed(self, call: Call) -> bool:
        """By this call's fault, or by that of another which was under way at the same time."""
        return self._dialect.call_for(call.query).body != call.body

    def _without_key(self, text: str) -> str:
        # Local servers take any word for a key, and a reply may use that word.
        return text.replace(self._key, "[key]") if len(self._key) >= 12 else text

    async def _withhold_headers(self, request: Any) -> None:
        """The client adds the organization, project and headers that are set for OpenAI."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"


def _words(
    body: Any, keys: tuple[str, ...] = ("loc", "msg", "message", "raw"), depth: int = 0
) -> str:
    """What an error says under these keys, however it is wrapped, and not the request's echo."""
    if isinstance(body, Mapping):
        body = [body[key] for key in (*keys, "error", "detail", "metadata") if body.get(key)]
    if not isinstance(body, list):
        return str(body or "")
    return " ".join(_words(part, keys, depth + 1) for part in body) if depth < 8 else ""
