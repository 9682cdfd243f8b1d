"""Turn a held-out split of `graftlab bench build` into items balanced over styles and moves.

L1 items are kept as they are. An L2 or L3 item needs no answer to be evaluated, so each takes a
held-out prompt and the next style or move in turn. Prints JSON Lines.
"""

import argparse
import json
import random
import sys
from itertools import cycle
from pathlib import Path

from graftlab.commands.options import positive_int
from graftlab.engine.canvas.items import Item, read_items, split_of
from graftlab.engine.canvas.styles_and_moves import MOVES, STYLES
from graftlab.engine.common.errors import InputError
from graftlab.train.items.corpora import Source, read_corpora


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path, help="from `graftlab bench build`, for L1")
    parser.add_argument("--poems", nargs="+", required=True, help="corpora, for L2's prompts")
    parser.add_argument("--questions", nargs="+", required=True, help="corpora, for L3's prompts")
    parser.add_argument("--count", type=positive_int, default=100, help="of each level (100)")
    parser.add_argument("--split", choices=["test", "dev"], default="test", help="tune on dev")
    arguments = parser.parse_args()
    built, count, split = read_items(arguments.items), arguments.count, arguments.split

    items = []
    for level in ("L1-embed", "L1-include"):
        # One item for each prompt, since intervals take the items to be independent.
        of_level = {i.prompt: i for i in built if i.extra.get("level") == level}
        items += [i for i in of_level.values() if split_of(i.prompt) == split][:count]
    poems, questions = _held_out(arguments.poems, split), _held_out(arguments.questions, split)
    questions = [s for s in questions if s.prompt.endswith("?") and len(s.prompt.split()) <= 12]
    for sources, kind, names in ((poems, "style", STYLES), (questions, "discourse", MOVES)):
        for source, name in zip(sources[:count], cycle(names), strict=False):
            canvas = f"{{20}}<{kind}>{name}</{kind}>{{24}}"
            items.append(Item(f"{source.id}-{kind}", source.prompt, canvas, {"split": split}))
    for item in items:
        print(json.dumps(item.to_json()))


def _held_out(corpora: list[str], split: str) -> list[Source]:
    sources = {s.prompt: s for s in read_corpora(corpora) if split_of(s.prompt) == split}
    return random.Random(0).sample(list(sources.values()), len(sources))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
