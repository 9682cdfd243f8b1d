"""What release 0.1.0 documented as public must go on working."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from graftlab.cli import main

COMMANDS = (Path(__file__).parent / "flags_of_0.1.0.txt").read_text().splitlines()
PROMPT, CANVAS = "Why is the sky blue?", "{3}<discourse>analogy</discourse>{3}"


def test_its_commands_have_all_their_flags(capsys):
    for line in COMMANDS:
        _, *words = line.split()
        flags = {word for word in words if word.startswith("--")}
        with pytest.raises(SystemExit, match="0"):
            main([*(word for word in words if word not in flags), "--help"])
        assert flags <= set(re.findall(r"--[\w-]+", capsys.readouterr().out)), line


def test_its_python_names_take_the_same_arguments(tiny_model, tiny_adapter):
    from graftlab import Engine, Generation, InputError, Sampler, adjusted_d2

    engine = Engine.load(tiny_model, quantization="none", dtype="float32")
    greedy = engine.preset.but(decoder="plain", temperature=0)
    asked = {"prompt": PROMPT, "canvas": CANVAS, "seed": 0, "sampler": greedy}
    vanilla, graft = engine.compare(adapter=tiny_adapter, **asked)
    assert isinstance(graft, Generation) and isinstance(greedy, Sampler)
    assert graft.steps and graft.text != vanilla.text
    assert engine.generate(**asked).token_ids == vanilla.token_ids
    assert engine.generate(PROMPT, CANVAS, tiny_adapter, 0, greedy).text == graft.text

    with closing(engine.stream(adapters=(None, tiny_adapter), **asked)) as steps:
        *_, last = steps
    assert [(side.text, finished) for side, _, finished in last] == [
        (vanilla.text, True),
        (graft.text, True),
    ]

    described = engine.describe(adapter=tiny_adapter)
    assert described.keys() >= {"model", "revision", "precision", "adapter_hash"}
    system = engine.system("mine", adapter=tiny_adapter, temperature=0)
    assert system.provenance().items() >= described.items()

    ids = [5, 6, 7, engine.backbone.vocabulary.mask_id]
    logits = engine.logits(input_ids=ids, attention_mask=[1] * 4, adapter=None)
    filled = engine.denoise(token_ids=ids, sampler=Sampler(), start=3, adapter=None, seed=0)
    assert filled == [5, 6, 7, int(logits[3].argmax())]

    assert adjusted_d2(raw=15, conflict=60, beta=0.5) == 18
    with pytest.raises(InputError):
        engine.generate(PROMPT, "{3}<style>")
