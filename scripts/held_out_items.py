"""Turn the test split of `graftlab bench build` into items balanced over styles and moves.

L1 items are kept as they are. An L2 or L3 item needs no answer to be evaluated, so each takes a
held-out prompt and the next style or move in turn. Prints JSON Lines.
"""

import argparse
import json
import sys
from itertools import cycle
from pathlib import Path

from graftlab.commands.options import positive_int
from graftlab.engine.errors import InputError
from graftlab.engine.inventory import MOVES, STYLES
from graftlab.engine.items import Item, read_items, split_of
from graftlab.train.corpora import read_corpora


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path, help="built from questions and their answers")
    parser.add_argument("poems", help="a corpus of poems, for its prompts")
    parser.add_argument("--count", type=positive_int, default=120, help="of each level (120)")
    arguments = parser.parse_args()
    # One item for each prompt, since intervals take the items to be independent.
    built = {i.prompt: i for i in read_items(arguments.items) if split_of(i.prompt) == "test"}
    poems = {
        s.prompt: s.id for s in read_corpora([arguments.poems]) if split_of(s.prompt) == "test"
    }

    items = []
    for level in ("L1-embed", "L1-include"):
        items += [i for i in built.values() if i.extra.get("level") == level][: arguments.count]
    used = {item.prompt for item in items}
    questions = {p: i.id for p, i in built.items() if p not in used and p.endswith("?")}
    for prompts, kind, names in ((poems, "style", STYLES), (questions, "discourse", MOVES)):
        for prompt, name in zip(list(prompts)[: arguments.count], cycle(names), strict=False):
            canvas = f"{{20}}<{kind}>{name}</{kind}>{{24}}"
            items.append(Item(f"{prompts[prompt]}-{kind}", prompt, canvas, {"split": "test"}))
    for item in items:
        print(json.dumps(item.to_json()))


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
