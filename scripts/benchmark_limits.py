"""Time the app's refusals of oversized input, then watch its memory over many comparisons."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
from app_client import Client, RefusedError, running, scratch_home, serve_command

from graftlab.annotation.study.starter_items import starter_items
from graftlab.webapp.routing.secret import admin_secret

COMPARISONS, EVERY = 200, 25


def oversized(client: Client, secret: str) -> dict[str, Callable[[], Any]]:
    items = {"name": "items.jsonl", "content": "A" * 100_000_000}
    form = json.dumps({"form": {"items": items}}).encode()
    return {
        "a 10 MB prompt": lambda: list(client.compare("word " * 2_000_000, "{8}")),
        "a gap of a billion tokens": lambda: list(client.compare("Why?", "{1000000000}")),
        "10,000 anchors": lambda: list(client.compare("Why?", "{1}<style>a</style>" * 10_000)),
        "a 100 MB upload": lambda: client.post("admin/create", secret, form),
    }


def reason_refused(attempt: Callable[[], Any]) -> str:
    try:
        return attempt()[-1]["error"]
    except RefusedError as refusal:
        return str(refusal)


def main(home: Path, serve_options: list[str]) -> None:
    with running(serve_command(home, *serve_options)) as (server, client):
        list(client.compare("Why?", "{2}"))  # the model has now loaded
        for name, attempt in oversized(client, admin_secret(home)[0]).items():
            start = time.perf_counter()
            reason = reason_refused(attempt)
            print(f"{name}: {time.perf_counter() - start:.3f} s. {reason}", flush=True)
        items = starter_items("evaluate")
        for number in range(1, COMPARISONS + 1):
            prompt = items[number % len(items)].prompt
            canvas = f"{{{2 + number % 5}}}<literal>Run {number}.</literal>{{{2 + number % 7}}}"
            *_, last = client.compare(prompt, canvas, seed=number)
            if not all(side["finished"] for side in last["sides"]):
                raise RuntimeError(f"Comparison {number} did not finish.")
            if number % EVERY == 0:
                megabytes = psutil.Process(server.pid).memory_info().rss / 1e6
                print(f"After {number} comparisons: {megabytes:,.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Flags go to `serve`.")
    options = parser.parse_known_args()[1]
    with scratch_home() as home:
        main(home, options)
