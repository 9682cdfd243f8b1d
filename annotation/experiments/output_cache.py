"""Outputs kept under a hash of all that they depend on, so that none is generated twice."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ...engine.canvas.generation import Generation, Request, Segment
from ...engine.common.hashing import content_hash
from ...engine.remote.reply_cache import Reply, ReplyCache
from ...engine.system_specs import OpenedSystem

# Enough to batch rows of like length, and little to lose to a kill.
_CHUNK = 32


@dataclass(frozen=True)
class _Kept(Generation):
    record: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return dict(self.record)


@dataclass(frozen=True)
class CachedSystem:
    """A system that has already answered. A study can be made from it with no model loaded."""

    described: dict[str, Any]
    records: dict[Request, dict[str, Any]]

    def provenance(self) -> dict[str, Any]:
        return self.described

    def check(self, request: Request) -> None:
        """It was checked when it was answered."""

    def generate(self, requests: Sequence[Request]) -> list[Generation]:
        answers: list[Generation] = []
        for request in requests:
            record = dict(self.records[request])
            segments = tuple(Segment(**segment) for segment in record["segments"])
            answers.append(_Kept(segments, token_ids=tuple(record.pop("token_ids")), record=record))
        return answers


class OutputCache:
    def __init__(self, path: Path) -> None:
        self._cache = ReplyCache(path)

    def close(self) -> None:
        self._cache.close()

    def replay(
        self, name: str, generator: OpenedSystem, requests: Sequence[Request]
    ) -> CachedSystem:
        """Answers in a batch end together, so each is charged an equal share of the time."""
        described = generator.provenance()
        keys = {request: content_hash([described, astuple(request)]) for request in requests}
        missing = [request for request, key in keys.items() if self._get(key) is None]
        with tqdm(desc=name, total=len(missing), unit="item", disable=not missing) as bar:
            for start in range(0, len(missing), _CHUNK):
                chunk, began = missing[start : start + _CHUNK], time.perf_counter()
                answers = generator.generate(chunk)
                seconds = (time.perf_counter() - began) / len(chunk)
                for request, answer in zip(chunk, answers, strict=True):
                    own = {"seconds": seconds, "token_ids": answer.token_ids}
                    self._put(keys[request], answer.to_json() | own)
                bar.update(len(chunk))
        records = {request: self._get(key) for request, key in keys.items()}
        return CachedSystem(generator.provenance(), records)  # with what a server refused

    def once(self, key: str, work: Callable[[], Any]) -> Any:
        if self._get(key) is None:
            self._put(key, work())
        return self._get(key)

    def _get(self, key: str) -> Any:
        found = self._cache.get(key)
        return found and json.loads(found.text)

    def _put(self, key: str, value: Any) -> None:
        self._cache.put(key, Reply(json.dumps(value)))
