"""Fake systems, small studies and scripted raters for the study tests."""

import hashlib
import json
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from sqlmodel import select

from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.raters import invite
from graftlab.annotation.study.creation import create_study
from graftlab.annotation.study.generating import generate_outputs
from graftlab.annotation.study.planning import plan_study
from graftlab.engine.canvas.generation import Generation, Segment
from graftlab.engine.canvas.notation import Anchor, Gap, parse_canvas
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.sampler import Sampler

SYSTEMS = ("zephyrine:adapter=none", "quillback:temperature=0.25")
WORDS = ("river", "light", "stone", "moves", "under", "quiet", "old", "song", "wind", "home")


class FakeSystem:
    """Writes words drawn from the request and its own name, which it never says."""

    def __init__(self, name, **options):
        self.name, self.options = name, options
        Sampler().but(**{key: value for key, value in options.items() if key != "adapter"})

    def provenance(self):
        return {"model": "fake-backbone", "adapter_hash": f"hash-of-{self.name}", **self.options}

    def generate(self, requests):
        return [self.answer(request) for request in requests]

    def check(self, request):
        if "too long" in request.prompt:
            raise InputError("The prompt leaves no room.")

    def answer(self, request):
        if "crash" in request.prompt:
            raise RuntimeError("out of memory")
        chance = random.Random(hashlib.sha256(f"{self.name}{request}".encode()).digest())
        segments = []
        for part in parse_canvas(request.canvas).parts:
            if isinstance(part, Gap):
                text = " ".join(chance.choices(WORDS, k=chance.randint(12, 24)))
                segments.append(Segment("generated", f" {text}. "))
            elif isinstance(part, Anchor):
                segments.append(Segment("anchor", part.text, part.kind, part.hidden))
            else:
                segments.append(Segment("fixed", part.text))
        return Generation(tuple(segments), steps=4321, forwards=8765, token_ids=(5, 6, 7))


def open_fake(spec):
    return FakeSystem(spec.name, **spec.options)


class FakeHost:
    model, adapter = "fake", "starter"
    preset = Sampler()

    def system(self, name, adapter, **settings):
        return FakeSystem(name, adapter=adapter, **settings)

    def start(self):
        pass

    def wait(self):
        return self

    def status(self):
        return {"state": "ready", "model": "fake", "adapter": "starter", "precision": "float32"}


def make_study(store, name="trial", items=None, raters=0, systems=SYSTEMS, **design):
    """A generated study, on the first `limit` built-in items by default. Returns raters' tokens."""
    design = {"limit": None if items else 8} | design
    create_study(store, plan_study(name, items, systems=systems, **design))
    for _ in generate_outputs(store, name, open_fake):
        pass
    return list(invite(store, name, unnamed=raters).values())


def entry_for(pair, chance, **changes):
    """A complete entry at random, which already obeys the gate and cap rules."""
    entry = {"key": pair["key"], "revision": pair["revision"]}

    def scores():
        return {c["key"]: chance.randint(1, c["points"]) for c in pair["criteria"]}

    if "outputs" in pair:
        entry["scores"] = {side: scores() for side in pair["outputs"]}
        if len(pair["outputs"]) == 2:
            entry["choice"] = chance.choice(["A", "A", "B", "B", "tie", "both_bad"])
    else:
        entry["conflict"] = scores()
    return rater_actions.RatingForm(**entry | changes)


def next_pair(store, token, chance):
    """The rater's next page, past the ConflictScore if one is asked for."""
    page = rater_actions.current(store, token, begin=True)
    if "pair" in page and "outputs" not in page["pair"]:
        page = rater_actions.lock_conflict(store, token, entry_for(page["pair"], chance))
    return page


def rate(store, token, chance, most=10**6, **changes):
    """Rate until no pair is left. Returns each pair as it was shown, with its entry."""
    done = []
    while len(done) < most and (pair := next_pair(store, token, chance).get("pair")):
        done.append((pair, entry_for(pair, chance, **changes)))
        rater_actions.submit(store, token, done[-1][1])
    return done


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def exercises(path, count):
    """A file of pairs in which the output that says "sound" is the right choice."""
    canvas = "{4}<discourse>summary</discourse>{4}"
    pair = {"canvas": canvas, "a": "So. [[ANCHOR]] sound", "b": "So. [[ANCHOR]] noise"}
    pair |= {"answer": "A", "explanation": "The other is noise."}
    return write_lines(
        path, ({"id": n, "prompt": f"{path.stem} {n}", **pair} for n in range(count))
    )


def rows_of(store, table):
    with store.read() as session:
        return session.exec(select(table).order_by(table.id)).all()


def text_of(parts):
    return "".join(part["text"] for part in parts)


class Server:
    """The whole app in a process of its own, on fake systems, so that it can be killed."""

    def __init__(self, home, snapshots=""):
        self.home, self.port, self.snapshots = home, 0, snapshots

    def start(self):
        command = [sys.executable, __file__, str(self.home), str(self.port), str(self.snapshots)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url, self.port = re.search(r"http://\S+:(\d+)", self.process.stdout.readline()).group(
            0, 1
        )
        self.secret = (self.home / "admin-secret").read_text().strip()

    def kill(self):
        self.process.kill()
        self.process.communicate()


@contextmanager
def serving(home, snapshots=""):
    server = Server(home, snapshots)
    try:
        server.start()
        yield server
    finally:
        server.kill()


def wait_until(condition):
    for _ in range(3600):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError("the condition never came true")


if __name__ == "__main__":
    from graftlab.webapp.server import serve

    home, port, snapshots = sys.argv[1:]
    serve(Path(home), "127.0.0.1", int(port), FakeHost(), browse=False, snapshots_at=snapshots)
