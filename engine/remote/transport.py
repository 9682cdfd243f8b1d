"""One call to an OpenAI-compatible server: its parameters, its reply and its faults."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..common.errors import InputError
from .budget import Tokens
from .credentials import KEYS, is_openai, key_for, resolve_url
from .reply_cache import Reply

REFUSED, CUT_OFF, EMPTY = "refused", "cut off", "empty"
# Reasoning counts against the limit of a reply, and is paid for as output.
REASONING_TOKENS = 8_000

_TEMPLATE_TOKENS = 200
_REASONING_MODEL = re.compile(r"(?:^|/)(?:gpt-[5-9](?!.*-chat)|o[1-9](?:-|$))", re.IGNORECASE)
_ABOUT_THE_TEXT = re.compile(r"context|too long|content.?(?:filter|policy)|invalid_prompt", re.I)
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
_PLAIN_HEADERS = {"host", "accept", "content-type", "content-length", "user-agent"}


@dataclass(frozen=True)
class Endpoint:
    """With no `url`, OpenAI's own variables must be set. `timeout` is in seconds."""

    model: str
    url: str | None = None
    concurrency: int = 4
    timeout: float = 180.0
    reasoning_effort: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model.strip():
            raise InputError("Name the endpoint's model, such as gpt-4o.")
        if type(self.concurrency) is not int or not 1 <= self.concurrency <= 256:
            raise InputError("The concurrency must be a whole number from 1 to 256.")
        if type(self.timeout) not in (int, float) or not 0 < self.timeout <= 86_400:
            raise InputError("The time-out must be a number of seconds, from above 0 to 86,400.")
        object.__setattr__(self, "url", resolve_url(None if self.url is None else str(self.url)))


@dataclass(frozen=True)
class Query:
    """`schema` asks for JSON of that shape. `raw` sends the prompt with no chat template.

    Queries that are equal share one reply, so give another `seed` to get another.
    """

    prompt: str
    system: str = ""
    max_tokens: int = 512
    temperature: float | None = None
    seed: int = 0
    schema: Mapping[str, Any] | None = None
    raw: bool = False
    stop: tuple[str, ...] = ()

    @property
    def byte_count(self) -> int:
        schema = json.dumps(self.schema) if self.schema else ""
        return len((self.system + self.prompt + schema).encode(errors="replace"))


class NoReplyError(Exception):
    """`wait` is what the server asked for. `billed` says that it may have done the work."""

    def __init__(self, reason: str, retryable: bool, billed: bool = False, wait: float = 0) -> None:
        super().__init__(reason)
        self.retryable, self.billed, self.wait = retryable, billed, wait


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        import openai  # slow, and most commands never call an endpoint

        assert endpoint.url
        self._endpoint, self._key = endpoint, key_for(endpoint.url)
        self._always_reasons = bool(_REASONING_MODEL.search(endpoint.model))
        hooks = {} if is_openai(endpoint.url) else {"request": [self._withhold_headers]}
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=self._key or "none",
            timeout=endpoint.timeout,
            max_retries=0,  # the client retries, so that each try counts against the budget
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    @property
    def is_reasoning_model(self) -> bool:
        return self._always_reasons or self._endpoint.reasoning_effort not in (None, "none")

    def most_tokens(self, query: Query) -> Tokens:
        """The most that a call can cost. A token is at least one byte long."""
        reasoning = self.is_reasoning_model * REASONING_TOKENS
        return Tokens(query.byte_count + _TEMPLATE_TOKENS, query.max_tokens + reasoning)

    def send(self, query: Query, most: Tokens) -> tuple[Reply, Tokens]:
        """Raises NoReplyError for a fault of this call, and InputError for one of every call."""
        import openai
        from openai.types import Completion

        sent = self._parameters(query, most.output)
        try:
            if query.raw:  # openai's own method is deprecated, but self-hosted servers keep this
                response = self._client.post("/completions", body=sent, cast_to=Completion)
                return self._read(response, query, most)
            return self._read(self._client.chat.completions.create(**sent), query, most)
        except openai.APITimeoutError:
            raise NoReplyError("timed out", retryable=True, billed=True) from None
        except openai.APIConnectionError as error:
            reached = type(error.__cause__).__name__ != "ConnectError"
            raise NoReplyError("no connection", retryable=True, billed=reached) from None
        except openai.APIStatusError as error:
            raise self._explain(error) from None
        except (AttributeError, LookupError, TypeError, ValueError):
            raise NoReplyError("not a completion", retryable=True, billed=True) from None

    def close(self) -> None:
        self._client.close()

    def _parameters(self, query: Query, limit: int) -> dict[str, Any]:
        sent: dict[str, Any] = {"model": self._endpoint.model, "seed": query.seed % 2**31}
        if query.raw:
            sent["prompt"] = query.system + query.prompt
        else:
            turns = ("system", query.system), ("user", query.prompt)
            sent["messages"] = [{"role": role, "content": text} for role, text in turns if text]
            sent["reasoning_effort"] = self._endpoint.reasoning_effort
        if self._always_reasons and not query.raw:  # these refuse max_tokens, temperature and stop
            sent["max_completion_tokens"] = limit
        else:
            sent.update(max_tokens=limit, temperature=query.temperature, stop=query.stop or None)
        if query.schema:
            shape = {"name": "reply", "strict": True, "schema": query.schema}
            sent["response_format"] = {"type": "json_schema", "json_schema": shape}
        return {name: value for name, value in sent.items() if value is not None}

    def _read(self, response: Any, query: Query, most: Tokens) -> tuple[Reply, Tokens]:
        choice, usage = response.choices[0], response.usage
        text = (choice.text if query.raw else choice.message.content) or ""
        text = self._without_key(_THINKING.sub("", text)).encode(errors="replace").decode()
        if choice.finish_reason == "content_filter" or (not query.raw and choice.message.refusal):
            fault = REFUSED
        else:
            fault = CUT_OFF if choice.finish_reason == "length" else "" if text.strip() else EMPTY
        counted = usage and usage.prompt_tokens and usage.completion_tokens is not None
        used = Tokens(int(usage.prompt_tokens), int(usage.completion_tokens)) if counted else most
        return Reply(text, fault), used

    def _explain(self, error: Any) -> Exception:
        status, url = error.status_code, self._endpoint.url
        said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = " ".join(self._without_key(str(said)).split())[:300]
        if (status in (408, 409, 429) or status >= 500) and error.code != "insufficient_quota":
            wait = error.response.headers.get("retry-after", "")
            seconds = float(wait) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", wait) else 0
            return NoReplyError(f"HTTP {status}", retryable=True, wait=seconds)
        if error.param in ("max_tokens", "temperature") and "unsupported" in str(error.code):
            self._always_reasons = True  # a reasoning model under another name
            return NoReplyError("unsupported parameter", retryable=True)
        if status in (400, 413, 422) and _ABOUT_THE_TEXT.search(f"{error.code} {said}"):
            return NoReplyError("rejected as too long or unsafe", retryable=False)
        if status in (401, 403):  # the server's words may quote part of the key
            return InputError(
                f"{url} refused the request (HTTP {status}). Check its key: OPENAI_API_KEY "
                f"for OpenAI, or {KEYS}=ADDRESS=KEY for any other server."
            )
        return InputError(
            f"{url} answered HTTP {status}: {said} Check the address, which often ends in /v1, "
            f"and the model {self._endpoint.model!r}."
        )

    def _without_key(self, text: str) -> str:
        # Local servers take any word for a key, and a reply may use that word.
        return text.replace(self._key, "[key]") if len(self._key) >= 12 else text

    def _withhold_headers(self, request: Any) -> None:
        """The client adds the organization, project and headers that are set for OpenAI."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"
