"""The peak memory and the time of exporting a large study, and of importing it again."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

RATERS = 3
WORDS = ("river", "light", "stone", "moves", "under", "quiet", "old", "song", "wind", "home")


def build(home: Path, pairs: int) -> None:
    """Two systems with answers of 100 words. Each pair has three ratings by the paper's rubric."""
    from sqlmodel import select

    from graftlab.annotation.rating.raters import invite
    from graftlab.annotation.storage.rows import insert_rows
    from graftlab.annotation.storage.schema import Assignment, Pair, Rater, Rating, StudyItem
    from graftlab.annotation.storage.store import Store
    from graftlab.annotation.study.answers import Answer
    from graftlab.annotation.study.creation import create_study
    from graftlab.annotation.study.planning import StudyPlan
    from graftlab.annotation.study.starter_items import starter_items
    from graftlab.annotation.study.system_notation import ImportedSystem

    chance, built_in = random.Random(0), islice(cycle(starter_items("evaluate")), pairs)
    items = [replace(item, id=str(number)) for number, item in enumerate(built_in)]

    def answers() -> dict[str, Answer]:
        return {item.id: Answer(" ".join(chance.choices(WORDS, k=100)), [100]) for item in items}

    plan = StudyPlan("large", items, [ImportedSystem(name, answers()) for name in ("one", "two")])
    with Store(home, create=True) as store:
        create_study(store, plan)
        invite(store, "large", unnamed=RATERS)
        with store.write() as session:
            found = session.exec(select(Pair.id, Pair.item_id, StudyItem.canvas).join(StudyItem))
            sheets = [(pair, item, plan.rubric.sheet_for(canvas)) for pair, item, canvas in found]
            for rater in session.exec(select(Rater.id)).all():
                given = {"rater_id": rater, "state": "rated", "revision": 1, "first_on_left": True}
                assignments = (
                    given
                    | {"pair_id": pair, "item_id": item}
                    | {"conflict": {part.key: 5 for part in sheet.conflict} or None}
                    for pair, item, sheet in sheets
                )
                numbers = insert_rows(session, Assignment, assignments)
                ratings = (
                    {"assignment_id": number, "revision": 1, "choice": "first"}
                    | {"first_scores": {c.key: c.points for c in sheet.criteria}}
                    | {
                        "second_scores": {
                            c.key: chance.randint(1, c.points) for c in sheet.criteria
                        }
                    }
                    for number, (_, _, sheet) in zip(numbers, sheets, strict=True)
                )
                insert_rows(session, Rating, ratings)


def measure(*arguments: str | Path) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "graftlab", "study", *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"study {arguments[0]} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    seconds, busy = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{arguments[0]}: peak {peak:.0f} MB, {seconds:.0f} s, {busy:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=50_000)
    parser.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    parser.add_argument("--build", type=Path, metavar="HOME", help="only make the study, there")
    options = parser.parse_args()
    if options.build:
        build(options.build, options.pairs)
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        home, export, other = (Path(scratch, name) for name in ("home", "export", "other"))
        # In a process of its own, since a child's peak starts from its parent's.
        subprocess.run([sys.executable, *sys.argv, "--build", home], check=True)
        measure("export", "--home", home, "--output", export, "--format", options.format)
        measure("import", export, "--home", other)
