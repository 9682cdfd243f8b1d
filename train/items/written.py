"""The model-written examples in `data/`: whole answers for L1, and cuts for L2 and L3."""

import random
from collections.abc import Iterator
from pathlib import Path

from ...engine.canvas.notation import Anchor, AnchorKind
from ...engine.common.datafiles import read_records
from .corpora import Source
from .cuts import CLOSING_MOVE, Candidate, Cut

# What the id of a model-written source starts with.
WRITTEN = "written-"

_FILES: dict[str, tuple[AnchorKind, str]] = {"styles": ("style", "\n"), "moves": ("discourse", " ")}
_DATA = Path(__file__).parents[1] / "data"


def written_answers() -> list[Source]:
    records = read_records(_DATA / "answers.jsonl")
    return [Source(f"{WRITTEN}answers-{line}", r["prompt"], r["answer"]) for line, r in records]


def written_cuts(anchors: int, seed: int) -> Iterator[Candidate]:
    """A cut for each back of each record. Further anchors chain the record's other backs to it."""
    for file, (kind, space) in _FILES.items():
        for line, record in read_records(_DATA / f"{file}.jsonl"):
            backs = record["backs"]
            for first in backs:
                source_id = f"{WRITTEN}{file}-{line}-{first.replace(' ', '-')}"
                others = [name for name in backs if name != first]
                names = [first, *random.Random(f"{seed}:{source_id}").sample(others, anchors - 1)]
                if CLOSING_MOVE in names[:-1]:
                    continue
                fills = (record["front"], *(space + backs[name] for name in names))
                plain = (*fills[:-1], space + record["plain"])
                cut = Cut(fills, tuple(Anchor(kind, name) for name in names), plain)
                yield Source(source_id, record["prompt"], cut.answer), cut
