"""Have a chat model rewrite the text after each style or discourse anchor."""

import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice

from tqdm import tqdm

from ...engine.canvas.notation import Anchor, AnchorKind
from ...engine.canvas.styles_and_moves import MOVES, STYLES
from ...engine.common.errors import InputError
from ...engine.common.plurals import plural
from ...engine.remote.client import Client
from ...engine.remote.endpoint import Query
from .cuts import CLOSING_MOVE, Candidate
from .rewrite_check import find_fault, named_in, naming_prompt, tidy

_WAVES = 3
_REWRITE = """You are editing an answer to the request below.

<request>
{prompt}
</request>
<opening>
{before}
</opening>
<continuation>
{plain}
</continuation>

Rewrite the continuation. {task} It must follow on from the opening and keep its subject. Use at \
most {words} words. Do not repeat the opening or name what you are doing. Reply with the new \
continuation alone."""
_TASKS = {
    "style": "Keep it in lines of verse, and make it {}.",
    "discourse": "In whole sentences, it must {}.",
}
log = logging.getLogger(__name__)


class Rewriter:
    def __init__(self, client: Client, seed: int) -> None:
        self._client, self._seed = client, seed
        self._faults: Counter[str] = Counter()

    def rewrite(self, queue: Iterator[Candidate], kind: AnchorKind, count: int) -> list[Candidate]:
        """Up to `count` rewrites, even over the names. A failed one is tried on another source."""
        names = list(STYLES if kind == "style" else MOVES)
        wanted = Counter(islice(cycle(names), count))
        kept: list[Candidate] = []
        for _ in range(_WAVES):
            turns = range(max(wanted.values(), default=0))
            due = chain.from_iterable([n for n in wanted if wanted[n] > turn] for turn in turns)
            wave = [self._named(c, name, names) for name, c in zip(due, queue, strict=False)]
            for place in range(len(wave[0][1].anchors) if wave else 0):
                wave = self._recognised(self._rewritten(wave, place), place)
            wanted -= Counter(cut.anchors[-1].text for _, cut in wave)
            kept += wave
        faults = ", ".join(f"{fault} {n}" for fault, n in self._faults.most_common()) or "none"
        tried = len(kept) + self._faults.total()
        log.info("Kept %d of %d %s rewrites. Dropped: %s.", len(kept), tried, kind, faults)
        return kept

    def _named(self, candidate: Candidate, last: str, names: list[str]) -> Candidate:
        source, cut = candidate
        others = [name for name in names if name not in (last, CLOSING_MOVE)]
        earlier = random.Random(f"{self._seed}:{source.id}").sample(others, len(cut.anchors) - 1)
        anchors = tuple(Anchor(cut.anchors[0].kind, name) for name in (*earlier, last))
        return source, replace(cut, anchors=anchors)

    def _rewritten(self, wave: list[Candidate], place: int) -> list[Candidate]:
        queries = [self._rewrite_query(candidate, place) for candidate in wave]
        passed = []
        for (source, cut), reply in self._replies(wave, queries, "Rewriting"):
            anchor, (before, plain) = cut.anchors[place], cut.around(place)
            text = tidy(reply, anchor)
            if fault := find_fault(text, anchor, source.prompt, before, plain):
                self._faults[fault] += 1
            else:
                fills = (*cut.fills[: place + 1], plain[0] + text, *cut.fills[place + 2 :])
                passed.append((source, replace(cut, fills=fills)))
        return passed

    def _recognised(self, wave: list[Candidate], place: int) -> list[Candidate]:
        prompts = [naming_prompt(cut.anchors[place].kind, *cut.around(place)) for _, cut in wave]
        queries = [Query(prompt, max_tokens=64, temperature=0) for prompt in prompts]
        passed = []
        for (source, cut), reply in self._replies(wave, queries, "Checking"):
            if named_in(reply) == cut.anchors[place].name:
                passed.append((source, cut))
            else:
                self._faults["not recognised"] += 1
        return passed

    def _rewrite_query(self, candidate: Candidate, place: int) -> Query:
        source, cut = candidate
        anchor, (before, plain) = cut.anchors[place], cut.around(place)
        words = len(plain.split()) + 10
        task = _TASKS[anchor.kind].format(anchor.directive)
        prompt = _REWRITE.format(
            prompt=source.prompt, before=before, plain=plain.strip(), task=task, words=words
        )
        return Query(prompt, max_tokens=4 * words, temperature=0.7, seed=self._seed)

    def _replies(
        self, wave: list[Candidate], queries: Sequence[Query], doing: str
    ) -> list[tuple[Candidate, str]]:
        """In the wave's order, whatever order they arrive in."""
        if not queries:
            return []
        calls, _ = self._client.estimate(queries)
        log.info("%s %d passages: %d calls.", doing, len(queries), calls)
        arriving = self._client.ask_all(queries, attempts=1)
        outcomes = dict(tqdm(arriving, total=len(queries), unit="call"))
        # Going on without them would make the items depend on the server's bad moments.
        if lost := [outcome.missing for outcome in outcomes.values() if not outcome.final]:
            raise InputError(
                f"{plural(len(lost), 'call')} got no reply ({lost[0]}). Check the server, and run "
                "this again: the other replies are kept."
            )
        self._faults.update(outcome.missing for outcome in outcomes.values() if outcome.missing)
        return [(c, outcomes[i].value) for i, c in enumerate(wave) if not outcomes[i].missing]
