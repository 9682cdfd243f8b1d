"""Make the tutorial's example study, which `graftlab study import --example` loads.

ModernBERT-base answers the built-in training items, with the starter, with its SFT stage, and with
the starter less its penalties on repeated tokens. Scripts rate the pairs through the calls of a
rater's page, so they see no more than a rater does.
Seeds are secret, so each run gives other answers, and the tutorial's figures must then be renewed.
"""

import argparse
import random
import shutil
import sys
import tempfile
from pathlib import Path

from graftlab import cli
from graftlab.annotation.checks import prose
from graftlab.annotation.exports.exporting import export_study
from graftlab.annotation.exports.importing import EXAMPLE
from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rating.entries import RatingForm, Side
from graftlab.annotation.rating.raters import invite
from graftlab.annotation.storage.store import Store, has_database
from graftlab.engine.model.families import SMALL_MODEL

NAME = "scripted-example"
INSTRUCTIONS = (
    "This is the tutorial's example. Its items and answers are model-written, and scripts made "
    "every rating."
)
RATERS = 9  # three for each of an item's three pairs
NOISE = 0.4  # the standard deviation of a script's error on a scale, so that they can disagree
TIE = 0.2  # a smaller lead in the two scales together


def perceive(text: str, chance: random.Random) -> dict[str, float]:
    """Each of the rubric's scales, before rounding."""
    words = prose.words(text)
    repeated = 1 - len(set(words)) / max(len(words), 1)
    exact = {"brevity": 5 - (len(words) - 22) / 6, "variety": 6 - 10 * repeated}
    return {key: value + chance.gauss(0, NOISE) for key, value in exact.items()}


def rate_all(store: Store, token: str, chance: random.Random) -> None:
    while pair := rater_actions.current(store, token, begin=True).get("pair"):
        seen = {
            side: perceive("".join(part["text"] for part in parts), chance)
            for side, parts in pair["outputs"].items()
        }
        scores = {
            side: {key: min(5, max(1, round(value))) for key, value in scales.items()}
            for side, scales in seen.items()
        }
        lead = sum(seen["A"].values()) - sum(seen["B"].values())
        choice: Side = "tie" if abs(lead) < TIE else "A" if lead > 0 else "B"
        rater_actions.submit(
            store, token, RatingForm(key=pair["key"], scores=scores, choice=choice)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--home", type=Path, required=True, help="a new folder, or one where generating stopped"
    )
    home = parser.parse_args().home

    def study(action: str, *flags: object) -> None:
        if status := cli.main(["study", action, NAME, "--home", str(home), *map(str, flags)]):
            sys.exit(status)

    with tempfile.TemporaryDirectory() as scratch:
        instructions, export = Path(scratch, "instructions.txt"), Path(scratch, "export")
        instructions.write_text(INSTRUCTIONS)
        if has_database(home):
            study("resume")
        else:
            study(
                "create",
                *("--purpose", "collect", "--candidates", 1, "--model", SMALL_MODEL),
                *("--system", "graft", "--system", "graft-sft:adapter=starter-sft,seed=1"),
                *("--system", "no-penalty:seed=2,frequency_penalty=0,copy_penalty=0"),
                *("--rubric", EXAMPLE / "rubric.toml", "--instructions", instructions),
            )
        with Store(home) as store:
            tokens = invite(store, NAME, unnamed=RATERS, scripted=True).values()
            for seed, token in enumerate(tokens):
                rate_all(store, token, random.Random(seed))
            study("close")
            study("unblind")  # A blind export would not say which model to train.
            export_study(store, NAME, export, "csv")
        shutil.rmtree(EXAMPLE / "tables", ignore_errors=True)
        shutil.copytree(export / "tables", EXAMPLE / "tables")


if __name__ == "__main__":
    main()
