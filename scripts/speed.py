"""Time the default comparison against another installed release, in turns, on the page's examples.

Install the other with `pip install --no-deps --target FOLDER CLONE`. Each side runs in a process
of its own, through the public API alone.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import Any

from timing import now

EXAMPLES = Path(__file__).parents[1] / "webapp" / "assets" / "compare" / "examples.json"
SMALL_MODEL = "answerdotai/ModernBERT-base"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=1, help="for each example (1)")
    arguments = parser.parse_args()
    if not (arguments.against / "graftlab").is_dir():
        sys.exit(f"{arguments.against} holds no graftlab. Install one there: see --help.")
    other = {"PYTHONPATH": str(arguments.against.resolve())}
    sides = {
        "The other release": ("", other),
        "ModernBERT-base": (SMALL_MODEL, {}),
        "The default": ("", {}),
    }
    examples = json.loads(EXAMPLES.read_text("utf-8"))["write"]
    cases = [[e["prompt"], e["canvas"], seed] for seed in range(arguments.seeds) for e in examples]
    timings: dict[str, list[dict[str, Any]]] = {name: [] for name in sides}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(_start(*side)) for name, side in sides.items()}
        for worker in workers.values():
            _ask(worker, ["Warm up.", "{9}", 0])
        for number, case in enumerate(cases):
            for name in list(workers)[:: -1 if number % 2 else 1]:
                timings[name].append(_ask(workers[name], case))
    _report(timings)


def _start(model: str, variables: dict[str, str]) -> subprocess.Popen[str]:
    # From this folder, so that a clone's own `graftlab` does not hide the other release.
    command = [sys.executable, "-c", "import speed, sys; speed.work(sys.argv[1])", model]
    return subprocess.Popen(
        command,
        cwd=Path(__file__).parent,
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _ask(worker: subprocess.Popen[str], case: list[Any]) -> dict[str, Any]:
    assert worker.stdin and worker.stdout
    print(json.dumps(case), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline() or sys.exit("A side failed: see its error above."))


def work(model: str) -> None:
    from graftlab import Engine

    engine = Engine.load(model or None)
    for line in sys.stdin:
        prompt, canvas, seed = json.loads(line)
        began = now()
        sides = engine.compare(prompt, canvas, seed)
        timing = {"seconds": now() - began, "steps": fmean(side.steps for side in sides)}
        steps = engine.stream(prompt, canvas, seed=seed)
        began = now()
        next(steps), next(steps)  # the empty canvas, then the first words
        timing["first"] = now() - began
        steps.close()
        print(json.dumps(timing | {"precision": engine.describe()["precision"]}), flush=True)


def _report(timings: dict[str, list[dict[str, Any]]]) -> None:
    print("| Side | Precision | Seconds | First words | Steps | Times faster | Range |")
    print("|---|---|--:|--:|--:|--:|--:|")
    other = [timing["seconds"] for timing in next(iter(timings.values()))]
    for name, runs in timings.items():
        seconds, first, steps = (
            fmean(r[key] for r in runs) for key in ("seconds", "first", "steps")
        )
        each = [theirs / run["seconds"] for theirs, run in zip(other, runs, strict=True)]
        print(
            f"| {name} | {runs[0]['precision']} | {seconds:.1f} | {first:.2f} | {steps:.1f} "
            f"| {fmean(other) / seconds:.2f} | {min(each):.2f} to {max(each):.2f} |"
        )


if __name__ == "__main__":
    main()
