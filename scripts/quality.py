"""Compare systems on held-out items from `graftlab bench build`. Prints Markdown tables."""

import argparse
import sys
from pathlib import Path
from statistics import fmean

from graftlab.commands.options import add_model, parse_setting, positive_int
from graftlab.engine.backbone import load_backbone
from graftlab.engine.engine import Engine
from graftlab.engine.errors import InputError
from graftlab.engine.items import read_items
from graftlab.train.evaluation import Evaluation, paired_difference

GAIN = [
    "adapter=starter decoder=plain",
    "adapter=none decoder=plain",
    "adapter=none decoder=plain tags=false",
]
Columns = dict[str, list[float | None]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=Path)
    parser.add_argument("--outputs", type=Path, required=True, help="keeps outputs, to resume")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--count", type=positive_int, default=100)
    parser.add_argument(
        "--system",
        action="append",
        help="such as 'adapter=starter decoder=focore'; the first is compared with each other",
    )
    parser.add_argument("--span-loss", action="store_true", help="score the real answers too")
    parser.add_argument("--seed", type=int, default=0)
    add_model(parser)
    arguments = parser.parse_args()

    items = [i for i in read_items(arguments.items) if i.extra.get("split") == arguments.split]
    if len(items) < arguments.count:
        raise InputError(f"The file has {len(items)} {arguments.split} items. Lower --count.")
    items = items[: arguments.count]
    backbone = load_backbone(arguments.model)
    engine, evaluation = Engine(backbone), Evaluation(backbone, arguments.outputs)
    results: dict[str, Columns] = {}
    for name in arguments.system or GAIN:
        system = engine.system(name, **dict(map(parse_setting, name.split())))
        answers = evaluation.answers(system, items, arguments.seed)
        rows = [evaluation.measure(*pair) for pair in zip(items, answers, strict=True)]
        results[name] = {measure: [row[measure] for row in rows] for measure in rows[0]}
        if arguments.span_loss:
            results[name]["span loss"] = [evaluation.span_loss(system, item) for item in items]
    print(f"{len(items)} {arguments.split} items, {backbone.checkpoint.name}, {backbone.precision}")
    print_tables(results)


def print_tables(results: dict[str, Columns]) -> None:
    (_, first), *others = results.items()
    header = f"| {' | '.join(first)} |\n|---|{'---|' * len(first)}"
    print(f"\n| Mean {header}")
    for name, columns in results.items():
        known = [[value for value in column if value is not None] for column in columns.values()]
        print(f"| {name} | {' | '.join(f'{fmean(v):.3f}' if v else '–' for v in known)} |")
    print(f"\n| The first, less (95% interval) {header}")
    for name, columns in others:
        found = [paired_difference(first[measure], columns[measure]) for measure in first]
        cells = ["{:+.3f} ({:+.3f}, {:+.3f})".format(*d) if d else "–" for d in found]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    try:
        main()
    except (InputError, argparse.ArgumentTypeError) as error:
        sys.exit(str(error))
