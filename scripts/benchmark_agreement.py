"""Time `graftlab agreement` on simulated ratings, from a file and from a study's database."""

import argparse
import csv
import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from app_client import scratch_home
from sqlalchemy import insert

from graftlab.annotation.rubric import Criterion, paper_rubric
from graftlab.annotation.storage import schema
from graftlab.annotation.storage.store import Store
from graftlab.engine.canvas.notation import LEVELS

RATERS, RATERS_PER_ITEM = 50, 3
ANCHORS = {"literal": "a", "include": "a", "style": "serene", "discourse": "summary"}


def noisy(quality: float, points: int) -> int:
    return round(points * (0.7 * quality + 0.3 * random.random()))


def write_table(path: Path, ratings: int) -> None:
    """One set of scores from 0 to 100, which is the hardest case for memory."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["item", "annotator", "dimension", "score"])
        for item in range(ratings // RATERS_PER_ITEM):
            quality = random.random()
            for rater in random.sample(range(RATERS), RATERS_PER_ITEM):
                writer.writerow([item, f"rater-{rater}", "total", noisy(quality, 100)])


def write_study(home: Path, ratings: int) -> None:
    """Each rating scores both outputs on the whole rubric."""

    def scores(wanted: tuple[Criterion, ...], quality: float) -> dict[str, int]:
        return {criterion.key: noisy(quality, criterion.points) for criterion in wanted}

    rows: dict[type[schema.Stored], list[dict[str, Any]]] = defaultdict(list)

    def add(table: type[schema.Stored], **fields: Any) -> int:
        rows[table].append({"id": len(rows[table]) + 1, **fields})
        return len(rows[table])

    items = ratings // RATERS_PER_ITEM
    design = {"kind": "rubric", "purpose": "evaluate", "raters_per_pair": RATERS_PER_ITEM}
    study = {"study_id": add(schema.Study, name="benchmark", item_count=items, **design)}
    systems = [add(schema.System, code=c, name=c, position=ord(c), **study) for c in "XY"]
    raters = [add(schema.Rater, label=f"rater-{n}", **study) for n in range(RATERS)]
    for number in range(items):
        kind = list(LEVELS)[number % len(LEVELS)]
        canvas = f"{{24}}<{kind}>{ANCHORS[kind]}</{kind}>{{24}}"
        item = add(schema.StudyItem, key=str(number), prompt="Why?", canvas=canvas, **study)
        first, second = (add(schema.Output, item_id=item, system_id=s, text="So.") for s in systems)
        pair = add(schema.Pair, item_id=item, first_id=first, second_id=second, **study)
        one, other, clash = (random.random() for _ in range(3))
        for rater in random.sample(raters, RATERS_PER_ITEM):
            assignment = add(
                schema.Assignment,
                key=f"{item}-{rater}",
                rater_id=rater,
                item_id=item,
                pair_id=pair,
                first_on_left=random.random() < 0.5,
                state="rated",
                revision=1,
                conflict=scores(paper_rubric().sheet("L2").conflict, clash)
                if kind == "style"
                else None,
            )
            add(
                schema.Rating,
                assignment_id=assignment,
                revision=1,
                choice="first" if noisy(one, 100) > noisy(other, 100) else "second",
                first_scores=scores(paper_rubric().sheet(LEVELS[kind]).criteria, one),
                second_scores=scores(paper_rubric().sheet(LEVELS[kind]).criteria, other),
            )
    with Store(home, create=True) as store, store.write() as session:
        for table, of_table in rows.items():
            session.connection().execute(insert(table), of_table)


def simulate(folder: Path, ratings: int) -> None:
    random.seed(0)
    write_table(folder / "scores.csv", ratings)
    write_study(folder, ratings)


def run(name: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-m", "graftlab", "agreement", "--json", *arguments]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        rows = json.load(process.stdout)["rows"]
        usage = os.wait4(process.pid, 0)[2]
    seconds = time.perf_counter() - start
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    scores, intervals = sum(r["scores"] for r in rows), sum(r["low"] is not None for r in rows)
    print(f"| {name} | {scores:,} | {intervals} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", type=int, default=150_000)
    ratings = parser.parse_args().ratings
    with scratch_home() as folder:
        # In a process of its own: a child's peak memory starts from that of its parent.
        writer = multiprocessing.Process(target=simulate, args=(folder, ratings))
        writer.start()
        writer.join()
        print("| Source | Scores | Intervals | Seconds | Peak MB |\n|---|--:|--:|--:|--:|")
        for metric in ("interval", "ordinal"):
            run(f"CSV, {metric}", folder / "scores.csv", "--metric", metric)
            run(f"Database, {metric}", "--home", folder, "--metric", metric)


if __name__ == "__main__":
    main()
