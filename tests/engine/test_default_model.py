"""What `Engine.load()` gives a program, on the real weights."""

import pytest

from graftlab import Engine
from graftlab.engine.model.adapter_names import find_adapter
from graftlab.engine.model.families import DEFAULT_MODEL, SMALL_MODEL

PROMPT, CANVAS = "How do bees communicate?", "{6}<literal>Bees dance.</literal>{6}"


@pytest.fixture(scope="module")
def engine():
    return Engine.load()


def test_vanilla_is_the_control_and_sees_no_tags(engine):
    vanilla, graft = engine.compare(PROMPT, CANVAS)
    assert engine.describe()["model"] == DEFAULT_MODEL
    assert vanilla.text == engine.generate(PROMPT, CANVAS, "starter-control").text
    assert vanilla.text != engine.generate(PROMPT, CANVAS).text
    seen = [engine.backbone.vocabulary.tokenizer.decode(s.token_ids) for s in (vanilla, graft)]
    assert ["<" in text for text in seen] == [False, True]


def test_a_program_that_names_no_model_still_runs_its_adapter_of_the_small_one(engine):
    folder = find_adapter("starter-sft", SMALL_MODEL).folder
    assert engine.describe(folder)["model"] == SMALL_MODEL
    expected = Engine.load(SMALL_MODEL).compare(PROMPT, CANVAS, adapter="starter-sft")
    found = engine.compare(PROMPT, CANVAS, adapter=folder)
    assert [side.text for side in found] == [side.text for side in expected]
