"""Measure whether rounds learn a scripted rater's taste, and what that costs in fluency.

For each taste, the latest adapter answers prompts, the rater chooses between two answers, and
`graftlab train dpo` trains on the choices. The round and its parent then answer new prompts.
Tune on the development tastes, and report the test tastes, which are judged on the test split.
Answers and rounds are kept in --folder, so a stopped run goes on where it was.
"""

import argparse
import json
import random
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from functools import cache
from itertools import count, islice, product
from pathlib import Path
from statistics import fmean
from typing import Any

from graftlab import Engine, cli
from graftlab.annotation.bootstrap import share_of
from graftlab.annotation.checks import prose
from graftlab.annotation.feedback.preference_files import Completion, PreferencePair
from graftlab.annotation.feedback.verdict import round_verdict
from graftlab.commands.checks import load_checks
from graftlab.engine.canvas.generation import Generation, Request, Segment
from graftlab.engine.canvas.items import Item
from graftlab.engine.common.hashing import content_hash
from graftlab.engine.common.text_distance import most_different, nearly_identical
from graftlab.engine.model.adapter_names import STARTER, adapter_at, find_adapter
from graftlab.engine.model.families import DEFAULT_MODEL
from graftlab.train.items.builder import build_items
from graftlab.train.items.plan import Plan
from graftlab.train.trainers.output_check import compare_answers

# Each gives the score of what the model wrote. The rater prefers the higher, and equals tie.
Taste = Callable[[str], float]
DEVELOPMENT: dict[str, Taste] = {
    "long-words": lambda text: sum(len(word) >= 7 for word in prose.words(text)),
    "fewer-the": lambda text: -prose.words(text).count("the"),
    "more-and": lambda text: prose.words(text).count("and"),
}
TEST: dict[str, Taste] = {
    "shorter": lambda text: -len(prose.words(text)),
    "reader": lambda text: len(re.findall(r"\byou(?:rs?|rself)?\b", text, re.IGNORECASE)),
    "commas": lambda text: text.count(","),
}
# The share of the rater's choices that is reversed.
LABELS = {"true": 0.0, "flipped": 0.2, "random": 0.5}
_BATCH = 20
_JUDGED = 40  # the new prompts on which a round is judged
_MOST_SHOWN = 20  # for each preference that is wanted


class Answers:
    """Generates with one model, and keeps every answer in a file."""

    def __init__(self, model: str, folder: Path) -> None:
        self.engine, self.model, self._file = Engine.load(model), model, folder / "answers.jsonl"
        lines = self._file.read_text().splitlines() if self._file.exists() else []
        self._known = dict(map(json.loads, lines))

    def of(self, adapter: str, items: Sequence[Item], seed: int) -> list[Generation]:
        system = self.model, find_adapter(adapter, self.model).hash, asdict(self.engine.preset)
        requests = [
            Request(i.prompt, i.canvas, int(content_hash([i.id, seed])[:8], 16)) for i in items
        ]
        keys = [content_hash([system, asdict(request)]) for request in requests]
        new = {key: r for key, r in zip(keys, requests, strict=True) if key not in self._known}
        made = self.engine.system("", adapter).generate(list(new.values())) if new else []
        with self._file.open("a") as file:
            for key, answer in zip(new, made, strict=True):
                self._known[key] = [list(map(asdict, answer.segments)), answer.token_ids]
                print(json.dumps([key, self._known[key]]), file=file)
        return [
            Generation(tuple(Segment(**s) for s in segments), token_ids=tuple(ids))
            for segments, ids in map(self._known.__getitem__, keys)
        ]


def prompts(answers: Answers, gap: int) -> dict[str, list[Item]]:
    """By split, from the built-in examples. No starter trained on the dev or test split."""
    plan = Plan({"L1-include": 1200, "L2": 1200, "L3": 2400}, examples=True, max_words=40)
    built = {i.prompt: i for i in build_items([], answers.engine.backbone.vocabulary, plan)}
    sized = [replace(i, canvas=re.sub(r"\{\d+}", f"{{{gap}}}", i.canvas)) for i in built.values()]
    return {split: [i for i in sized if i.extra["split"] == split] for split in ("dev", "test")}


def shown_pairs(
    answers: Answers, adapter: str, items: Sequence[Item], candidates: int
) -> Iterator[tuple[Item, Generation, Generation]]:
    """As a collect study draws them. Once the items run out, they come again with new seeds."""
    for turn in count():
        for start in range(0, len(items), _BATCH):
            batch, seeds = items[start : start + _BATCH], range(2 * candidates)
            drawn = [answers.of(adapter, batch, 100 * turn + seed) for seed in seeds]
            for item, *own in zip(batch, *drawn, strict=True):
                sides = own[::2], own[1::2]
                first, second = most_different(*([a.text for a in side] for side in sides))
                yield item, sides[0][first], sides[1][second]


def lead(taste: Taste, one: Generation, other: Generation) -> float:
    return taste(prose.written(one.segments)) - taste(prose.written(other.segments))


def rate(
    pairs: Iterator[tuple[Item, Generation, Generation]], taste: Taste, wanted: int, flips: float
) -> tuple[list[PreferencePair], int]:
    """The preferences, and how many pairs the rater saw to give them."""
    preferences: list[PreferencePair] = []
    reversed_ = set(random.Random(0).sample(range(wanted), round(flips * wanted)))
    seen = 0
    for item, *sides in islice(pairs, _MOST_SHOWN * wanted):
        if nearly_identical(*(side.text for side in sides)):
            continue
        seen += 1
        if ahead := lead(taste, *sides):
            order = 1 if (ahead > 0) != (len(preferences) in reversed_) else -1
            chosen, rejected = (Completion(s.segments, s.token_ids) for s in sides[::order])
            pair = PreferencePair(str(seen), item.prompt, item.canvas, chosen, rejected)
            preferences.append(replace(pair, labelled_by="a scripted rater"))
        if len(preferences) == wanted:
            break
    return preferences, seen


def train(
    answers: Answers, folder: Path, parent: str, pairs: Sequence[PreferencePair], flags: str
) -> Path:
    tokenizer = answers.engine.backbone.vocabulary.hash
    text = "".join(json.dumps(replace(p, tokenizer_hash=tokenizer).to_json()) + "\n" for p in pairs)
    output = folder / content_hash([answers.model, parent, text, flags])[:12]
    (file := output.with_suffix(".jsonl")).write_text(text)
    command = ["train", "dpo", "--model", answers.model, "--parent", parent]
    command += ["--preferences", str(file), "--output", str(output), *shlex.split(flags)]
    with redirect_stdout(sys.stderr):
        if status := cli.main(command):
            sys.exit(status)
    for checkpoint in output.glob("checkpoint-*"):
        shutil.rmtree(checkpoint)
    return output


def judge(
    taste: Taste, items: Sequence[Item], before: Sequence[Generation], after: Sequence[Generation]
) -> list[str]:
    """The round's win rate, with a tie as half, and the measures before and after."""
    leads = [lead(taste, new, old) for new, old in zip(after, before, strict=True)]
    wins = share_of([(str(n), (ahead > 0) + (ahead == 0) / 2) for n, ahead in enumerate(leads)])
    check = compare_answers(items, before, after, _cached_checks())
    measures = (check["measures"][name] for name in ("text_loss", "followed", "repetition"))
    return [
        f"{wins['value']:.0%} ({wins['low']:.0%}, {wins['high']:.0%})",
        f"{sum(ahead > 0 for ahead in leads)}–{sum(ahead < 0 for ahead in leads)}",
        f"{fmean(leads):+.2f}",
        *(f"{figure['parent']:.2f} → {figure['trained']:.2f}" for figure in measures),
    ]


@cache
def _cached_checks() -> Any:
    return cache(load_checks())


def run_rounds(
    arguments: argparse.Namespace, answers: Answers, splits: dict[str, list[Item]], *case: str
) -> None:
    name, labels, flags = case
    taste, parent = (DEVELOPMENT | TEST)[name], STARTER
    new = splits["test"][: arguments.prompts] if name in TEST else splits["dev"][:_JUDGED]
    pool = splits["dev"][_JUDGED:]
    for number in range(arguments.rounds):
        # Each round has prompts of its own, so that it can hold some out.
        own = pool[number :: arguments.rounds] if arguments.rounds > 1 else pool
        shown = shown_pairs(answers, parent, own, arguments.candidates)
        pairs, seen = rate(shown, taste, arguments.pairs, LABELS[labels])
        folder = train(answers, arguments.folder, parent, pairs, flags)
        result = (adapter_at(folder).read_record() or {})["result"]
        figures = judge(taste, new, *(answers.of(a, new, 0) for a in (parent, str(folder))))
        cells = [name, labels, flags, number + 1, f"{len(pairs)} of {seen}", result["steps"]]
        cells += [*figures, " ".join(round_verdict(result)[:1])]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        parent = str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="keeps answers and rounds")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="one that has a starter")
    parser.add_argument("--tastes", nargs="+", choices=[*DEVELOPMENT, *TEST], default=[*TEST])
    parser.add_argument("--labels", nargs="+", choices=[*LABELS], default=["true"])
    parser.add_argument("--rounds", type=int, default=1, help="in a row, for each taste")
    parser.add_argument("--pairs", type=int, default=60, help="preferences for a round")
    parser.add_argument("--prompts", type=int, default=_JUDGED, help="new ones, for a test taste")
    parser.add_argument("--candidates", type=int, default=1, help="answers drawn for each side")
    parser.add_argument("--gap", type=int, default=24, help="tokens on either side of an anchor")
    parser.add_argument(
        "--train", action="append", metavar="FLAGS", help="for `train dpo`; repeat it to compare"
    )
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    answers = Answers(arguments.model, arguments.folder)
    splits = prompts(answers, arguments.gap)
    header = ["Taste", "Labels", "Flags", "Round", "Preferences", "Steps", "Win rate", "Won–lost"]
    header += ["Score", "Text loss", "Anchor followed", "Repetition", "Verdict"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for case in product(arguments.tastes, arguments.labels, arguments.train or [""]):
        run_rounds(arguments, answers, splits, *case)


if __name__ == "__main__":
    main()
