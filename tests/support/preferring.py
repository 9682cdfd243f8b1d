"""Preferences and rounds for tests."""

import json

from sqlmodel import select
from studying import write_lines

from graftlab.annotation.rating import rater_actions
from graftlab.annotation.rounds import prompt_hash
from graftlab.annotation.storage.schema import Judgement, Output, Rater, System
from graftlab.annotation.study.lifecycle import find_study
from graftlab.engine.model.adapter_names import WEIGHTS, find_adapter

CANVAS = "{4}<literal>Bees dance.</literal>{4}"
SWEET, SOUR = ("Sweet honey ", " and gold"), ("", " in mud and cold rain all day long")


def segments(front, back):
    texts = [("generated", front), ("anchor", "Bees dance."), ("generated", back)]
    return [{"kind": kind, "text": text} for kind, text in texts]


def preference(number, chosen=SWEET, rejected=SOUR, **more):
    sides = {"chosen_segments": segments(*chosen), "rejected_segments": segments(*rejected)}
    return {"id": number, "prompt": f"Why {number}?", "canvas": CANVAS, **sides, **more}


def preference_file(path, count=8, **options):
    """Prompts of several lengths, so that batches are padded."""
    prompts = (f"Why {'so ' * (n % 3)}{n}?" for n in range(count))
    return write_lines(path, (preference(n, prompt=p, **options) for n, p in enumerate(prompts)))


def choose(store, token, choice_of, **entry):
    """Rate a preference study. `choice_of` is given each pair as the rater sees it."""
    while pair := rater_actions.current(store, token, begin=True).get("pair"):
        chosen = choice_of(pair)
        fields = chosen if isinstance(chosen, dict) else {"choice": chosen}
        rater_actions.submit(
            store, token, rater_actions.RatingForm(key=pair["key"], **fields, **entry)
        )


def judge(store, name, score_of, label="a-judge"):
    with store.write() as session:
        study = find_study(session, name)
        session.add(rater := Rater(study_id=study.id, label=label, kind="judge"))
        session.flush()
        outputs = select(Output, System).join(System).where(System.study_id == study.id)
        for output, system in session.exec(outputs).all():
            where = {"rater_id": rater.id, "item_id": output.item_id, "output_id": output.id}
            session.add(Judgement(**where, run=1, scores={"overall": score_of(system.name)}))


def fake_round(home, number, parent="starter", prompts=(), model="fake"):
    """A round's files, with weights that no model could load."""
    folder = home / "rounds" / f"round-{number}"
    folder.mkdir(parents=True)
    (folder / WEIGHTS).write_text(f"weights {number}")
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": model}))
    source = parent if parent == "starter" else folder.with_name(parent)
    record = {
        "format": 1,
        "parent": {"name": parent, "hash": find_adapter(source, model).hash},
        "prompt_hashes": [prompt_hash(prompt) for prompt in prompts],
        "pair_ids": ["a", "b"],
        "sources": [{"study": "s", "labelled_by": "<b>people</b>", "pairs": 2}],
        "result": {
            "base_model": model,
            "held_out": {"value": 0.75, "low": 0.5, "high": 0.9, "items": 4, "pairs": 4},
            "logged_steps": [1, 2, 3],
            "losses": [0.693, 0.6, 0.4],
            "margins": [0, 0.3, 0.9],
        },
    }
    (folder / "training.json").write_text(json.dumps(record))
    return folder
