"""Run the whole loop with a scripted rater, and measure whether the next round has its taste.

The rater prefers the shorter answer, by three words or more; a closer pair is a tie.
It is stored as a judge, never as a person.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sqlmodel import select

from graftlab.annotation.bootstrap import interval, resample
from graftlab.annotation.checks import prose
from graftlab.annotation.checks.text_checks import text_checks
from graftlab.annotation.feedback.round_studies import rounds_overview
from graftlab.annotation.storage.schema import Judgement, Output, Rater, StudyItem, System
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.lifecycle import find_study
from graftlab.commands.checks import load_checks
from graftlab.engine.canvas.generation import Segment
from graftlab.engine.canvas.notation import parse_canvas

RATER = "scripted rater, prefers fewer words"
GRAFTLAB = [sys.executable, "-m", "graftlab"]
DPO = [sys.executable, str(Path(__file__).parents[1] / "train" / "dpo.py")]


def rate(home: Path, name: str) -> None:
    """Score each output from 1 to 10, by its text alone."""
    with Store(home) as store, store.write() as session:
        study = find_study(session, name)
        rater = Rater(study_id=study.id, label=RATER, kind="judge", details={"scripted": True})
        session.add(rater)
        session.flush()
        for output in session.exec(select(Output).join(System).where(System.study_id == study.id)):
            where: dict[str, Any] = {
                "rater_id": rater.id,
                "item_id": output.item_id,
                "output_id": output.id,
            }
            session.add(
                Judgement(**where, run=1, scores={"overall": max(1, 10 - 0.2 * words(output))})
            )


def words(output: Output) -> int:
    return len(prose.words(output.text))


def measures(item: StudyItem, output: Output) -> dict[str, float]:
    canvas = parse_canvas(item.canvas)
    segments = [Segment(**segment) for segment in output.segments or ()]
    return {
        "words": words(output),
        **text_checks(canvas, segments),
        **load_checks()(item.prompt, canvas, segments),
    }


def print_shifts(home: Path, name: str) -> None:
    """The round's mean less its parent's, over the items where both have the measure."""
    with Store(home) as store, store.read() as session:
        query = select(StudyItem, Output, System.position).where(
            StudyItem.study_id == find_study(session, name).id,
            Output.item_id == StudyItem.id,
            System.id == Output.system_id,
        )
        values: dict[str, dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        for item, output, position in session.exec(query):
            for measure, value in measures(item, output).items():
                values[measure][item.id][position] = value
        latest = rounds_overview(session, home)[-1]
    print("| Measure | Items | Parent | Round | Difference (95% interval) |\n|---|---|---|---|---|")
    for measure, by_item in values.items():
        both = np.array([(own[0], own[1]) for own in by_item.values() if len(own) == 2])
        if (count := len(both)) < 2:
            continue
        shifts = both[:, 0] - both[:, 1]
        low, high = interval(resample(partial(np.dot, b=shifts / count), count), count)
        means = f"{both[:, 1].mean():.3f} | {both[:, 0].mean():.3f}"
        print(f"| {measure} | {count} | {means} | {shifts.mean():+.3f} ({low:+.3f}, {high:+.3f}) |")
    print("Held-out preference accuracy:", json.dumps(latest["held_out"]))
    print("Blind win rate:", json.dumps(latest["studies"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, required=True, help="a new folder")
    parser.add_argument("--collect", default="", help="more flags for the study that collects")
    parser.add_argument("--train", default="", help="more flags for train/dpo.py")
    parser.add_argument("--evaluate", default="", help="more flags for the round's study")
    arguments = parser.parse_args()
    home = arguments.home

    def run(program: list[str], flags: str) -> None:
        started = time.monotonic()
        if subprocess.run([*program, *shlex.split(flags), "--home", str(home)]).returncode:
            sys.exit(1)
        print(f"{time.monotonic() - started:.0f} s: {flags}", flush=True)

    run(GRAFTLAB, f"study create taste --purpose collect --kind preference {arguments.collect}")
    rate(home, "taste")
    run(GRAFTLAB, "study close taste")
    run(DPO, f"--judges {arguments.train}")
    run(GRAFTLAB, f"study create next --round --kind preference {arguments.evaluate}")
    rate(home, "next")
    run(GRAFTLAB, "study close next")
    run(GRAFTLAB, "study unblind next")
    print_shifts(home, "next")


if __name__ == "__main__":
    main()
