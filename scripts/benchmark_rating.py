"""Time rating: many raters saving at once while the model generates, and a large study's queue."""

import argparse
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

from app_client import Client, entry_for, running, scratch_home, serve_command

from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.raters import invite
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.answers import Answer
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.loading import load_records
from graftlab.annotation.study.planning import StudyPlan
from graftlab.annotation.study.starter_items import starter_items
from graftlab.annotation.study.system_notation import ImportedSystem
from graftlab.webapp.routing.secret import admin_secret

RATERS, BURSTS, FETCHES = 50, 10, 200


def make_study(store: Store, pairs: int) -> list[str]:
    built_in = islice(cycle(starter_items("evaluate")), pairs)
    items = [replace(item, id=str(number)) for number, item in enumerate(built_in)]
    systems = [
        ImportedSystem(name, dict.fromkeys((item.id for item in items), Answer(word * 60, [100])))
        for name, word in (("one", "north "), ("two", "south "))
    ]
    create_study(store, StudyPlan("rated", items, systems))
    return list(invite(store, "rated", unnamed=RATERS).values())


def rate_in_bursts(client: Client, token: str, together: threading.Barrier) -> list[float]:
    page, seconds = client.call("rate/current", token, begin=True), []
    for _ in range(BURSTS):
        if "outputs" not in page["pair"]:
            page = client.call("rate/conflict", token, entry=entry_for(page["pair"]))
        entry = entry_for(page["pair"]) | {"version": page["pair"]["version"]}
        together.wait()
        start = time.perf_counter()
        page = client.call("rate/submit", token, entry=entry)
        seconds.append(time.perf_counter() - start)
        together.wait()
    return seconds


def crowd(home: Path, serve_options: list[str]) -> None:
    with Store(home, create=True) as store:
        tokens = make_study(store, 500)
    with running(serve_command(home, *serve_options)) as (_, client):
        secret, _place = admin_secret(home)
        form = {"name": "busy", "kind": "rubric", "purpose": "evaluate", "items": "built-in"}
        client.call("admin/create", secret, form={**form, "raters_per_pair": 1})
        together = threading.Barrier(RATERS, timeout=120)
        with ThreadPoolExecutor(RATERS) as pool:
            timed = pool.map(lambda token: rate_in_bursts(client, token, together), tokens)
            milliseconds = [1000 * each for seconds in timed for each in seconds]
        if not client.call("admin/status", secret, name="busy")["job"]["running"]:
            sys.exit("The generation ended before the raters did, so the times do not count.")
    stored = len(load_records(home, "rated").ratings)
    print(
        f"{RATERS} raters at once, during generation: {stored} of {len(milliseconds)} stored; "
        f"submit to next pair, median {median(milliseconds):.0f} ms, "
        f"95th percentile {quantiles(milliseconds, n=20)[-1]:.0f} ms"
    )


def queue(folder: Path) -> None:
    """The two sizes take turns, so that a busy moment slows both."""
    with Store(folder / "small", create=True) as small, Store(folder / "big", create=True) as big:
        stores = {500: small, 50_000: big}
        tokens = {pairs: make_study(store, pairs) for pairs, store in stores.items()}
        milliseconds: dict[int, list[float]] = {pairs: [] for pairs in stores}
        for fetch in range(FETCHES):
            for pairs, store in stores.items():
                token = tokens[pairs][fetch % RATERS]
                page = rater_actions.current(store, token, begin=True)
                if "outputs" not in page["pair"]:
                    page = rater_actions.lock_conflict(
                        store, token, rater_actions.RatingForm(**entry_for(page["pair"]))
                    )
                entry, start = (
                    rater_actions.RatingForm(**entry_for(page["pair"])),
                    time.perf_counter(),
                )
                rater_actions.submit(store, token, entry)
                milliseconds[pairs].append(1000 * (time.perf_counter() - start))
    few, many = map(median, milliseconds.values())
    print(
        f"Save and fetch the next pair, median: {few:.2f} ms with 500 pairs, "
        f"{many:.2f} ms with 50,000 ({many / few:.2f} times)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `serve`.")
    parser.add_argument("benchmark", choices=["crowd", "queue"])
    arguments, options = parser.parse_known_args()
    with scratch_home() as scratch:
        if arguments.benchmark == "crowd":
            crowd(scratch, options)
        else:
            queue(scratch)
