import errno
import json
import math
import re
from itertools import combinations

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from preferring import CANVAS, SOUR, SWEET, choose, preference, preference_file
from safetensors.torch import load_file
from studying import rows_of, write_lines

from graftlab import Engine
from graftlab.annotation import rounds
from graftlab.annotation.feedback.preference_files import read_preferences
from graftlab.annotation.feedback.preferences import PreferenceSet, home_preferences
from graftlab.annotation.feedback.progress import read_progress
from graftlab.annotation.rating import raters
from graftlab.annotation.storage.schema import Output
from graftlab.annotation.storage.store import Store
from graftlab.cli import main
from graftlab.engine.canvas.items import Item
from graftlab.engine.model.adapter_names import adapter_at
from graftlab.train.losses import masking
from graftlab.train.losses.elbo import dpo_loss, draw_spread, elbo, generator_for
from graftlab.train.losses.examples import Example
from graftlab.train.losses.masking import Draw
from graftlab.train.trainers import preference_trainer
from graftlab.train.trainers.preference_examples import prepare_pairs


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside `pairs`, a preference file. Returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAFTLAB_HOME", "home")
    preference_file(tmp_path / "pairs")

    def run(command, status=0):
        if command.startswith("train dpo") and "--check-items" not in command:
            command += " --check-items 0"
        assert main(command.split()) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def dpo(run, small_model):
    quick = f"--model {small_model} --dtype float32 --learning-rate 1e-2 --held-out 0"
    return lambda flags, status=0: run(f"train dpo {quick} --preferences pairs {flags}", status)


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")


def tokenized(pairs, engine, history=None, held_out=0):
    vocabulary = engine.backbone.vocabulary
    return prepare_pairs(PreferenceSet(pairs), vocabulary, history or rounds.History(), held_out)


def log_probabilities(engine, example, masked, adapter=None):
    ids = torch.tensor(example.input_ids)
    hidden = ids.index_fill(0, torch.tensor(masked), engine.backbone.vocabulary.mask_id)
    logits = engine.logits(hidden, adapter=adapter).cpu()
    return logits.log_softmax(-1)[masked, ids[masked]].sum().item()


def open_canvas_by_hand(engine, pair, adapter=None):
    """The mean log-probability of each side's tokens, over the whole of the masked canvas."""
    ids, masked = torch.tensor(pair.chosen.input_ids), pair.chosen.generated
    ids[masked] = engine.backbone.vocabulary.mask_id
    chances = engine.logits(ids, adapter=adapter).cpu().log_softmax(-1)[masked].mean(0)
    sides = pair.chosen, pair.rejected
    return torch.stack([chances[[s.input_ids[p] for p in s.generated]].mean() for s in sides])


def test_the_loss_by_hand():
    losses, rewards = dpo_loss(torch.tensor([[-3.0, -9.0]]), torch.tensor([[-5.0, -6.0]]), 0.2)
    assert rewards[0].tolist() == pytest.approx([0.4, -0.6])
    assert losses.item() == pytest.approx(math.log(1 + math.exp(-1)))


def test_the_elbo_matches_exact_enumeration(small_engine):
    """The ELBO is the log-likelihood of writing token by token, averaged over every order."""
    example = Example([1, 90, 100, 200, 30, 40, 2], [2, 4, 5], [])
    subsets = [list(s) for size in (1, 2, 3) for s in combinations(example.generated, size)]
    ids, exact = torch.tensor(example.input_ids), 0.0
    for order in [(2, 4, 5), (2, 5, 4), (4, 2, 5), (4, 5, 2), (5, 2, 4), (5, 4, 2)]:
        for step, position in enumerate(order):
            logits = small_engine.logits(ids.index_fill(0, torch.tensor(order[step:]), 3))
            exact += logits[position].log_softmax(-1)[ids[position]].item() / 6
    scores = elbo(small_engine.backbone, [example] * 7, [[Draw(s, s)] for s in subsets]).tolist()
    chances = [1 / 3 / math.comb(3, len(subset)) for subset in subsets]
    assert sum(c * s for c, s in zip(chances, scores, strict=True)) == pytest.approx(exact, 1e-5)
    for count in (1, 2, 5):
        drawn = [
            sorted(draw.masked)
            for seed in range(1000)
            for draw in draw_spread(example, count, generator_for(seed))
        ]
        assert [drawn.count(s) / len(drawn) for s in subsets] == pytest.approx(chances, abs=0.035)
    all_at_once = elbo(small_engine.backbone, [example], [[Draw(s, s) for s in subsets]])
    assert all_at_once.item() == pytest.approx(sum(scores) / 7, 1e-5)


@given(st.sets(st.integers(0, 40), min_size=1), st.integers(1, 9), st.integers())
@settings(max_examples=40)
def test_a_draw_masks_some_generated_positions(generated, count, seed):
    example = Example([0] * 41, sorted(generated), [])
    draws = draw_spread(example, count, generator_for(seed))
    assert len(draws) == count
    assert all(set() < set(d.masked) <= generated and d.scored == d.masked for d in draws)


def test_no_prompt_or_anchor_is_masked_or_scored(dpo, small_engine, tmp_path, monkeypatch):
    vocabulary, seen, token_losses = small_engine.backbone.vocabulary, [], masking.token_losses

    def spy(backbone, inputs, positions, *rest):
        shown = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"])).bool()
        rows = [row[own].tolist() for row, own in zip(inputs["input_ids"], shown, strict=True)]
        seen.append(list(zip(rows, positions, strict=True)))
        return token_losses(backbone, inputs, positions, *rest)

    monkeypatch.setattr(masking, "token_losses", spy)
    dpo("--max-steps 2 --draws 4")
    assert len(seen) == 4
    assert seen[0] == seen[1] != seen[2] == seen[3]  # the reference's draws are the policy's
    for row, scored in seen[0] + seen[2]:
        assert set(scored) <= {p for p, token in enumerate(row) if token == vocabulary.mask_id}
        prompt, _, answer = vocabulary.decode(row).partition("\nAnswer:")
        assert prompt.startswith("[CLS]Question: Why") and "[MASK]" not in prompt
        assert "<LITERAL> Bees dance.</LITERAL>" in answer and answer.endswith("[SEP]")


def test_swapping_the_labels_reverses_what_is_learned(dpo, small_engine, tmp_path):
    dpo("--max-steps 4 --output sweet")
    preference_file(tmp_path / "pairs", chosen=SOUR, rejected=SWEET)
    dpo("--max-steps 4 --output sour")
    new = read_preferences(write_lines(tmp_path / "new", [preference("unseen")]))
    [pair] = tokenized(new, small_engine).train
    assert len(pair.chosen.input_ids) != len(pair.rejected.input_ids)

    def lead_of_sweet(adapter):
        sweet, sour = (
            log_probabilities(small_engine, side, side.generated, adapter)
            for side in (pair.chosen, pair.rejected)
        )
        return sweet - sour

    leads = [lead_of_sweet(adapter) for adapter in (tmp_path / "sour", None, tmp_path / "sweet")]
    assert leads[0] + 2 < leads[1] < leads[2] - 2


def test_two_rounds_from_studies(run, small_model, small_engine, tmp_path):
    home = tmp_path / "home"
    items = [{"id": n, "prompt": f"Why {n}?", "canvas": CANVAS} for n in range(6)]
    write_lines(tmp_path / "items", items[:5])
    write_lines(tmp_path / "all", items)
    refusal = run("train dpo", 2)
    assert "study create NAME --purpose collect" in refusal and f"train on in {home}." in refusal

    def collect(name, flags):
        run(f"study create {name} --items items --purpose collect --kind preference {flags}")
        with Store(home) as store:
            choose(store, *raters.invite(store, name, unnamed=1).values(), lambda _: "A")

    collect(
        "one", f"--model {small_model} --system vanilla --system b:adapter=none,tags=false,seed=1"
    )
    assert "in a study that is still open: 5" in run("train dpo", 2)
    assert "waiting for more raters: 5" in run("train dpo --study one", 2)
    run("study close one")
    stored = tokenized(home_preferences(home, frozenset()).pairs, small_engine)
    trained = [side.input_ids for pair in stored.train for side in (pair.chosen, pair.rejected)]
    with Store(home) as store:
        assert sorted(trained) == sorted(output.token_ids for output in rows_of(store, Output))
    counted = run(f"train dpo --dry-run --model {small_model}")
    assert "train on: 4\nPairs held out: 1\n" in counted and not rounds.list_rounds(home)
    run(f"train dpo --model {small_model} --max-steps 2 --learning-rate 1e-2")
    assert "used by an earlier round: 5" in run("train dpo", 2)

    collect("two", "")  # on the latest round, and its model
    run("study close two")
    assert "round-2" in run("train dpo --max-steps 2")
    first, second = rounds.list_rounds(home)
    for round_ in (first, second):
        losses = round_.record["result"]["losses"]
        assert losses[0] == pytest.approx(math.log(2), abs=1e-6) != losses[1]
        for name in ("training.json", "README.md"):
            assert str(small_model.parent) not in (round_.adapter.folder / name).read_text()
        assert not list(round_.adapter.folder.glob("*/"))
    assert second.parent == {"name": "round-1", "hash": first.adapter.hash}
    assert second.record["sources"] == [{"study": "two", "labelled_by": "people", "pairs": 5}]
    assert second.record["held_out_ids"] == first.record["held_out_ids"]
    assert "| two | people | 5 |" in (second.adapter.folder / "README.md").read_text()
    assert "Pairs: 2." in run("study create blind --round --items all")


def test_stored_tokens_count_only_while_they_match_the_text(small_engine, tmp_path):
    answers = [small_engine.generate("Why 0?", CANVAS, seed=seed) for seed in (1, 2)]
    line = preference(0, tokenizer_hash=small_engine.backbone.vocabulary.hash)
    for side, answer in zip(("chosen", "rejected"), answers, strict=True):
        line[f"{side}_segments"] = answer.to_json()["segments"]
        line[f"{side}_token_ids"] = answer.token_ids
    swapped = {"chosen_token_ids": answers[1].token_ids, "rejected_token_ids": answers[0].token_ids}
    changes = [{}, swapped, {"tokenizer_hash": "other"}, {"prompt": "How 0?"}]
    pairs = read_preferences(write_lines(tmp_path / "pairs", [line | c for c in changes]))
    assert [tokenized([pair], small_engine).retokenized for pair in pairs] == [0, 1, 1, 1]


def test_held_out_prompts_trained_no_ancestor(small_engine, tmp_path):
    lines = [preference(n % 10) for n in range(20)] + [preference("t", split="Test")]
    pairs = read_preferences(write_lines(tmp_path / "pairs", lines))
    seen = rounds.History(frozenset(rounds.prompt_hash(f"Why {n}?") for n in range(8)))
    split = tokenized(pairs, small_engine, seen, held_out=0.5)
    assert [pair.source.id for pair in split.held_out] == ["8", "9", "8", "9"]
    assert len(split.train) == 16 and split.left_out == {"of the test split": 1}


def test_faults_leave_earlier_rounds_whole_and_a_resume_ends_alike(dpo, tmp_path, monkeypatch):
    home, flags = tmp_path / "home", "--max-steps 5 --save-steps 3 --lr_scheduler_type cosine"
    dpo("--max-steps 1")
    [first] = rounds.list_rounds(home)
    before = {path.name: path.read_bytes() for path in first.adapter.folder.iterdir()}
    dpo(f"{flags} --output unbroken")

    def nan(*given):
        losses, rewards = dpo_loss(*given)
        return losses * math.nan, rewards

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    def interrupt(*given, calls=iter(range(9))):  # noqa: B008
        if next(calls) == 4:
            raise KeyboardInterrupt
        return dpo_loss(*given)

    for owner, name, fault, status, message in [
        (preference_trainer, "dpo_loss", nan, 2, "diverged at step 1"),
        (torch, "save", full, 2, "Free some disk space"),
        (preference_trainer, "dpo_loss", interrupt, 130, "stopped"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, fault)
            assert message in dpo(flags, status)
        assert rounds.list_rounds(home) == [first]
    steps = []
    monkeypatch.setattr(preference_trainer, "dpo_loss", lambda *a: steps.append(1) or dpo_loss(*a))
    dpo(flags)
    assert len(steps) == 2
    assert before == {path.name: path.read_bytes() for path in first.adapter.folder.iterdir()}
    resumed, unbroken = home / "rounds" / "round-2", tmp_path / "unbroken"
    torch.testing.assert_close(weights(resumed), weights(unbroken), rtol=0, atol=0)
    assert adapter_at(resumed).read_record() == adapter_at(unbroken).read_record()
    assert rounds.history_of(adapter_at(resumed)).trained_on(
        Item("another id", "WHY  so 1?", "{9}")
    )
    assert "differs in max_steps" in dpo("--max-steps 2 --parent round-1 --output unbroken", 2)


def test_a_run_stopped_after_its_last_step_takes_no_more(dpo, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    flags = "--max-steps 1 --held-out 0.3 --lr_scheduler_type constant --output out"
    with monkeypatch.context() as patch:
        patch.setattr(preference_trainer.GraftDPOTrainer, "held_out_margins", interrupt)
        dpo(flags, 130)
    last = weights(tmp_path / "out" / "checkpoint-1")
    printed = dpo(flags)
    assert "after 1 step" in printed and "pairs: 2, prompts: 2" in printed
    torch.testing.assert_close(weights(tmp_path / "out"), last, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("family", "quantization"),
    [("llada", "nf4"), ("mmada", "none"), ("dream", "nf4"), ("a2d-qwen3", "int8")],
)
def test_a_round_trains_reloads_and_generates(run, shared, tmp_path, family, quantization):
    model = shared / "oracle" / family
    flags = f"--quantization {quantization} --max-steps 2 --batch-size 1 --draws 1 --held-out 0"
    for _ in range(2 if family == "llada" else 1):
        run(f"train dpo --preferences pairs --model {model} --learning-rate 1e-2 {flags}")
    trained = rounds.list_rounds(tmp_path / "home")
    for round_ in trained:
        assert round_.record["result"]["losses"][0] == pytest.approx(math.log(2), abs=1e-6)
        assert {weight.dtype for weight in weights(round_.adapter.folder).values()} == {
            torch.float32
        }
    engine = Engine.load(model, quantization)
    adapters = [None, *(round_.adapter.folder for round_ in trained)]
    assert len({engine.generate("Why?", CANVAS, a).text for a in adapters}) == len(adapters)


def test_the_check_goes_on_the_card_and_into_the_progress_file(dpo, tmp_path, without_scorers):
    printed = dpo("--max-steps 3 --held-out 0.3 --check-items 2 --progress progress")
    [trained] = rounds.list_rounds(tmp_path / "home")
    check = trained.record["result"]["check"]
    asked = {rounds.prompt_hash(sample["prompt"]) for sample in check["samples"]}
    assert len(asked) == 2 and not asked & set(trained.record["prompt_hashes"])
    assert all(sample["parent"] != sample["trained"] for sample in check["samples"])
    progress = read_progress(tmp_path / "progress")
    assert (progress["stage"], progress["step"], progress["round"]) == ("done", 3, "round-1")
    assert progress["losses"] == trained.record["result"]["losses"]
    for told in (printed, (trained.adapter.folder / "README.md").read_text(), progress["message"]):
        assert "2 of 2 new prompts differently" in told and "fluency were not checked" in told
    dpo("--parent round-9 --progress progress", 2)
    assert "no adapter at round-9" in read_progress(tmp_path / "progress")["message"]


def test_only_the_top_is_trained_unless_the_recipe_is_the_paper_s(dpo, tmp_path):
    dpo("--max-steps 2 --recipe paper --output parent")
    before = weights(tmp_path / "parent")
    for folder, flags in (("ours", ""), ("paper", "--draws 1")):
        dpo(f"--max-steps 2 --parent parent --output {folder} {flags}")
    ours, paper = (
        {name for name, weight in weights(tmp_path / f).items() if not weight.equal(before[name])}
        for f in ("ours", "paper")
    )
    assert paper == set(before)
    top = max(re.search(r"layers\.\d\.", name)[0] for name in before)
    assert ours == {name for name in before if top in name and "lora_B" in name}


def test_the_penalty_keeps_both_sides_from_moving_together(dpo, small_engine, tmp_path):
    pairs = tokenized(read_preferences(tmp_path / "pairs"), small_engine).train

    def drift(weight):
        dpo(f"--max-steps 12 --drift-weight {weight} --output {weight}")
        changes = [
            open_canvas_by_hand(small_engine, pair, tmp_path / weight)
            - open_canvas_by_hand(small_engine, pair)
            for pair in pairs
        ]
        return torch.stack(changes).mean(1).abs().mean()

    assert drift("100") < drift("0") / 2


def test_a_clear_preference_outweighs_a_weak_one_against_it(dpo, tmp_path):
    lines = [preference(0, strength=1), preference(0, SOUR, SWEET, strength="0,1")]
    write_lines(tmp_path / "pairs", lines)
    dpo("--max-steps 4 --recipe graftlab --draws 8 --output out")
    engine = Engine.load(adapter_at(tmp_path / "out").trained_on, dtype="float32")
    pair = tokenized(read_preferences(tmp_path / "pairs"), engine).train[0]
    sweet, sour = (
        log_probabilities(engine, side, side.generated, tmp_path / "out")
        - log_probabilities(engine, side, side.generated)
        for side in (pair.chosen, pair.rejected)
    )
    assert sweet > sour + 2


def test_a_run_of_the_first_release_goes_on_with_the_paper_s_recipe(run, small_model, tmp_path):
    command = f"train dpo --model {small_model} --preferences pairs --max-steps 1 --output out"
    run(f"{command} --recipe paper")
    file = tmp_path / "out" / "training.json"
    newer = ("drift_weight", "top_only", "use_strength")
    record = {k: v for k, v in json.loads(file.read_text()).items() if k not in newer}
    file.write_text(json.dumps(record))
    assert [record[key] for key in ("draws", "dpo_beta", "learning_rate")] == [4, 0.2, 1e-4]
    assert "after 1 step" in run(command)


def test_plain_answers_share_one_gap_and_end_in_it(small_engine, tmp_path):
    line = {"prompt": "Why?", "chosen": "Sweet honey", "rejected": "in mud and cold rain"}
    [pair] = tokenized(read_preferences(write_lines(tmp_path / "p", [line])), small_engine).train
    decode = small_engine.backbone.vocabulary.decode
    assert pair.chosen.generated == pair.rejected.generated
    assert decode(pair.rejected.input_ids).endswith("Answer: in mud and cold rain[PAD][SEP]")


def test_a_parent_under_llada_s_own_names_and_a_trl_recipe(run, shared, tmp_path):
    case, cases = shared / "cases" / "dpo-parent-llada-names", shared / "cases"
    flags = f"--model {shared}/oracle/llada --dtype float32 --held-out 0 --max-steps 1"
    run(f"train dpo {flags} --preferences {case}/pairs.jsonl --parent {case}/adapter --output a")
    assert adapter_at(tmp_path / "a").read_record()["result"]["losses"] == [0.693147]
    recipe = f"--config {cases}/trl-yaml/recipe.yaml --torch_dtype float32 --warmup_ratio 0.1"
    run(f"train dpo {flags} --preferences {cases}/trl-yaml/pairs.jsonl {recipe} --output b")
    config = json.loads((tmp_path / "b" / "adapter_config.json").read_text())
    assert [config[key] for key in ("r", "lora_alpha", "lora_dropout")] == [4, 4, 0.1]
    assert sorted(config["target_modules"]) == [
        f"model.transformer.blocks.{n}.{name}" for n in (0, 1) for name in ("q_proj", "v_proj")
    ]


def test_a_yaml_config_and_trl_s_spellings(run, small_model, tmp_path):
    config = f"""\ufeffmodel_name_or_path: {small_model}\r
use_peft: true\r
lora_r: 2\r
beta: 0.5\r
max_steps: 9\r
per_device_train_batch_size: 1\r
gradient_accumulation_steps: 2\r
gradient_checkpointing: true\r
eval_strategy: no\r
report_to: [none]\r
output_dir: out\r
"""
    (tmp_path / "dpo.yaml").write_text(config, encoding="utf-8")
    run("train dpo --max_steps 1 --config dpo.yaml --preferences pairs --draws 1 --held-out 0")
    record = json.loads((tmp_path / "out" / "training.json").read_text())
    found = [record[key] for key in ("rank", "dpo_beta", "max_steps", "batch_size")]
    assert found == [2, 0.5, 1, 2] and record["trainer_flags"] == {"gradient_checkpointing": True}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--loss_type ipo", "--loss_type is not a setting"),
        ("--resume_from_checkpoint x", "run the same command again"),
        ("--weight_decay much", "invalid float value"),
        ("--report_to nowhere", "nowhere"),
        ("--eval_strategy epoch", "needs held-out items"),
        ("--max_length 9 --push_to_hub --dataset_name x", "--push_to_hub is not a setting"),
        ("--max_length 9 --push_to_hub --dataset_name x", "--dataset_name is not a setting"),
        ("--lora-target-modules Wo q_proj", "names q_proj, which"),
        ("--study one", "not both"),
        ("--dpo-beta nan", "above 0"),
        ("--parent round-4", "no adapter at round-4"),
        ("--parent starter", "does not fit"),
        ("--output pairs", "already holds other files"),
    ],
)
def test_bad_flags_are_refused_and_make_no_round(dpo, tmp_path, flags, message):
    assert message in dpo(flags, 2)
    assert not list(tmp_path.glob("**/training.json"))
