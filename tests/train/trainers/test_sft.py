import json
import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from graftlab import Engine, InputError
from graftlab.engine.canvas.items import Item
from graftlab.train.losses.examples import to_example, without_anchors
from graftlab.train.losses.masking import Draw, draw_random, draw_suffix, masked_loss
from graftlab.train.trainers.settings import SftSettings
from graftlab.train.trainers.supervised import train_sft

ITEM = Item(
    "a", "Why?", "{6}<literal>Bees dance.</literal> Yes,{4}", {"fills": ["To share.", " they do"]}
)


@pytest.fixture
def items(tmp_path):
    rows = [ITEM.to_json() | {"id": i, "split": "test" if i == 0 else "train"} for i in range(9)]
    (tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "items.jsonl"


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")


def test_an_example_pads_its_gaps(tiny_engine):
    vocabulary = tiny_engine.backbone.vocabulary
    example = to_example(ITEM, vocabulary)
    assert vocabulary.decode(example.input_ids) == (
        "[CLS]Question: Why?\nAnswer: To share.[PAD][PAD][PAD]"
        "<LITERAL> Bees dance.</LITERAL> Yes, they do[PAD][PAD][SEP]"
    )
    generated = vocabulary.decode([example.input_ids[p] for p in example.generated])
    assert generated == " To share.[PAD][PAD][PAD] they do[PAD][PAD]"
    assert to_example(ITEM, vocabulary, pad=False).padding == []


@pytest.mark.parametrize(
    ("canvas", "fills", "answer"),
    [
        (ITEM.canvas, ITEM.extra["fills"], "To share. Bees dance. Yes, they do[PAD][PAD]"),
        ("{9}<style>serene</style>{4}", ["Rain.", "\nCalm."], "Rain.\nCalm."),
        ("Rain.<include>falls</include>{4} Go.", [" It falls."], "Rain. It falls. Go.[PAD]"),
    ],
)
def test_a_control_learns_the_whole_answer_and_no_anchor(tiny_engine, canvas, fills, answer):
    vocabulary = tiny_engine.backbone.vocabulary
    plain = without_anchors(Item("a", "Why?", canvas, {"fills": fills}), vocabulary)
    example = to_example(plain, vocabulary)
    assert vocabulary.decode(example.input_ids) == f"[CLS]Question: Why?\nAnswer: {answer}[SEP]"
    assert vocabulary.decode([example.input_ids[p] for p in example.generated]) == f" {answer}"


def test_a_control_sees_kept_text_without_tags(tiny_model, tiny_engine, items, tmp_path):
    seen = []
    for control in (False, True):
        settings = SftSettings(model=str(tiny_model), max_steps=2, rank=4, control=control)
        train_sft(items, tmp_path / str(control), settings, save_steps=10)
        answer = tiny_engine.generate("Why?", ITEM.canvas, tmp_path / str(control))
        seen.append(tiny_engine.backbone.vocabulary.decode(list(answer.token_ids)))
    assert ["<LITERAL>" in text for text in seen] == [True, False]


def test_training_goes_on_from_a_parent_and_keeps_its_prompts(tiny_model, items, tmp_path):
    first = train_sft(items, tmp_path / "first", SftSettings(str(tiny_model), rank=3), 50)
    items.write_text(items.read_text().replace("Why?", "How?"))
    settings = SftSettings(learning_rate=1e-7)
    second = train_sft(items, tmp_path / "second", settings, 50, str(tmp_path / "first"))
    assert second["parent"]["name"] == "first"
    assert set(second["prompt_hashes"]) > set(first["prompt_hashes"])
    torch.testing.assert_close(weights(tmp_path / "second"), weights(tmp_path / "first"))


def test_training_learns_through_int8(tiny_model, items, tmp_path):
    settings = SftSettings(str(tiny_model), "int8", max_steps=30, learning_rate=2e-2, rank=4)
    result = train_sft(items, tmp_path / "out", settings, save_steps=10)["result"]
    assert result["precision"].startswith("int8")
    assert result["losses"][-1] < 0.8 * result["losses"][0]


@given(st.integers(0, 9999), st.sampled_from([draw_random, draw_suffix]))
def test_only_generated_positions_are_masked_or_scored(tiny_engine, seed, draw_masks):
    example = to_example(ITEM, tiny_engine.backbone.vocabulary)
    draw = draw_masks(example, torch.Generator().manual_seed(seed))
    assert set() < set(draw.scored) <= set(draw.masked) <= set(example.generated)


def test_the_number_of_masks_is_uniform(tiny_engine):
    example, generator = to_example(ITEM, tiny_engine.backbone.vocabulary), torch.Generator()
    counts = torch.tensor([len(draw_random(example, generator).masked) for _ in range(4000)])
    assert (counts.bincount() / 4000).tolist() == pytest.approx([0] + [0.1] * 10, abs=0.02)


def test_the_loss_is_the_elbo_per_token(tiny_engine):
    backbone = tiny_engine.backbone
    short = to_example(ITEM, backbone.vocabulary, pad=False)
    masked = short.generated[1:4]
    ids = torch.tensor(short.input_ids)
    logits = tiny_engine.logits(ids.index_fill(0, torch.tensor(masked), 50284)).cpu()
    length = len(short.generated)
    elbo = length / len(masked) * logits.log_softmax(-1)[masked, ids[masked]].sum()
    longer = to_example(ITEM, backbone.vocabulary)
    losses = masked_loss(backbone, [short, longer], [Draw(masked, masked), draw_random(longer)])
    assert losses[0].item() == pytest.approx(-elbo.item() / length, rel=1e-4)


def test_training_learns_and_resumes_to_the_same_weights(tiny_model, items, tmp_path):
    settings = SftSettings(model=str(tiny_model), max_steps=30, learning_rate=2e-2, rank=4)
    record = train_sft(items, tmp_path / "whole", settings, save_steps=10)
    assert record["item_ids"] == [str(i) for i in range(1, 9)]
    assert record["result"]["losses"][-1] < 0.8 * record["result"]["losses"][0]

    cut = shutil.copytree(tmp_path / "whole", tmp_path / "cut")
    (cut / "adapter_model.safetensors").unlink()
    (cut / "checkpoint-30" / "trainer_state.json").write_text('{"cut sho')
    untouched = (cut / "checkpoint-20" / "optimizer.pt").stat().st_mtime_ns
    train_sft(items, cut, settings, save_steps=10)
    assert (cut / "checkpoint-20" / "optimizer.pt").stat().st_mtime_ns == untouched
    torch.testing.assert_close(weights(cut), weights(tmp_path / "whole"))

    with pytest.raises(InputError, match="differs in max_steps"):
        train_sft(items, cut, SftSettings(model=str(tiny_model), max_steps=5), save_steps=10)


@pytest.mark.parametrize(("family", "quantization"), [("llada", "nf4"), ("dream", "none")])
def test_other_backbones_train_with_the_same_code(shared, items, tmp_path, family, quantization):
    model = str(shared / "oracle" / family)
    settings = SftSettings(model=model, quantization=quantization, max_steps=3, learning_rate=2e-2)
    train_sft(items, tmp_path / "adapter", settings, save_steps=50)
    sides = Engine.load(model, quantization).compare(
        "Why?", ITEM.canvas, adapter=tmp_path / "adapter"
    )
    assert sides.vanilla.text != sides.graft.text


def test_bad_runs_are_refused_and_lose_nothing(tiny_model, items, tmp_path):
    settings = SftSettings(model=str(tiny_model))
    with pytest.raises(InputError, match="already holds other files"):
        train_sft(items, tmp_path, settings, 50)
    items.write_text('{"id": "x", "prompt": "Why?", "canvas": "{3}"}')
    with pytest.raises(InputError, match='Item x needs "fills"'):
        train_sft(items, tmp_path / "adapter", settings, 50)
    assert [path.name for path in tmp_path.iterdir()] == ["items.jsonl"]
