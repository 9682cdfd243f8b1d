import json
from itertools import combinations
from math import comb
from types import SimpleNamespace

import pytest
from studying import write_lines

from graftlab.cli import main

pytest.importorskip("lm_eval")

from lm_eval.api.registry import get_model

from graftlab.train.harness import GraftlabLM


def ask(method, *args):
    return method([SimpleNamespace(args=args)])[0]


@pytest.fixture
def model(tiny_engine):
    return GraftlabLM(tiny_engine.system("plain", decoder="plain", suppress_tags=False), draws=600)


def test_a_likelihood_is_the_elbo(model, tiny_engine):
    vocabulary = tiny_engine.backbone.vocabulary
    before = [vocabulary.tokenizer.cls_token_id, *vocabulary.encode("The sky is")]

    def exact(target):
        total, places = 0, range(len(target))
        for masked in (m for n in places for m in combinations(places, n + 1)):
            shown = [vocabulary.mask_id if i in masked else target[i] for i in places]
            rows = tiny_engine.logits(before + shown + vocabulary.closing_ids).log_softmax(-1)
            score = sum(float(rows[len(before) + i, target[i]]) for i in masked)
            total += score / len(masked) / comb(len(target), len(masked))
        return total

    for text, tolerance in ((" blue", 1e-4), (" very blue today", 0.02)):
        found, greedy = ask(model.loglikelihood, "The sky is", text)
        assert found == pytest.approx(exact(vocabulary.encode(text)), rel=tolerance)
        assert not greedy
    best = ask(model.generate_until, "The sky is", {"max_gen_toks": 1})
    assert ask(model.loglikelihood, "The sky is", best)[1]
    assert ask(model.loglikelihood_rolling, " blue") == ask(model.loglikelihood, "", " blue")[0]


def test_the_registered_model_stops_where_asked_and_fits_a_long_context(tiny_model):
    arguments = f"pretrained={tiny_model},decoder=plain,max_length=24"
    model = get_model("graftlab").create_from_arg_string(arguments, {"batch_size": 1})
    whole = ask(model.generate_until, "word " * 99, {"max_gen_toks": 6})
    stop = whole[-4:]
    cut = ask(model.generate_until, "word " * 99, {"max_gen_toks": 6, "until": [stop]})
    assert cut == whole[: whole.index(stop)] != whole
    assert model.cut_contexts == 2


def test_tasks_resume_and_generated_code_needs_the_flag(
    tmp_path, monkeypatch, capsys, tiny_model, tiny_adapter
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_ALLOW_CODE_EVAL", "0")
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")

    # Whichever choice wins, half of the documents are right: they differ only in the target.
    data = write_lines(tmp_path / "data.jsonl", ({"q": "Is it odd?", "a": n % 2} for n in range(4)))
    task = {
        "task": "odd",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "q",
        "doc_to_choice": ["no", "yes"],
        "doc_to_target": "a",
        "metric_list": [{"metric": "acc"}],
        "unsafe_code": True,
    }
    (tmp_path / "odd.yaml").write_text(json.dumps(task))
    command = f"experiment general --task odd.yaml --model {tiny_model} --adapter {tiny_adapter}"
    command += " --home home"
    assert main(command.split()) == 2
    assert "give --run-generated-code" in capsys.readouterr().err
    assert main([*command.split(), "--run-generated-code"]) == 0
    printed = capsys.readouterr().out
    assert printed.count(" 50.0 [") == 2
    assert "graft minus vanilla" in printed
    monkeypatch.setattr(GraftlabLM, "_likelihood", None)
    assert main([*command.split(), "--run-generated-code"]) == 0
    assert capsys.readouterr().out == printed


def test_the_local_humaneval_check_passes_only_a_right_answer():
    from tasks.humaneval_check import score

    problem = {"prompt": "def twice(n):\n", "entry_point": "twice"}
    problem["test"] = "def check(f):\n    assert f(2) == 4"
    answers = ["    return 2 * n", "    return n", "    return (", "    raise SystemExit(0)"]
    assert [score(problem, [answer])["pass@1"] for answer in answers] == [1, 0, 0, 0]
