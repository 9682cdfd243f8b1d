"""Models, precisions and adapters."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file
from tiny import save_adapter
from transformers import ModernBertForMaskedLM

from graftlab import Engine, InputError
from graftlab.engine.model.int8 import has_int8
from graftlab.engine.model.precision import choose_precision
from graftlab.webapp.runtime.engine_host import EngineHost

IDS = torch.tensor([[50281, 510, 50284, 310, 50284, 15, 50282]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_rslora": True},
        {"rank_pattern": {"Wi": 2}, "alpha_pattern": {"Wi": 5}},
        {"target_modules": ["Wi", "dense", "decoder"]},
    ],
)
def test_an_adapter_gives_peft_s_logits(tiny_engine, tiny_model, tmp_path, options):
    save_adapter(tiny_model, tmp_path, **options)
    model = PeftModel.from_pretrained(ModernBertForMaskedLM.from_pretrained(tiny_model), tmp_path)
    logits = tiny_engine.logits(IDS, adapter=tmp_path).cpu()
    torch.testing.assert_close(logits, model(IDS).logits, atol=1e-3, rtol=0)
    assert not torch.allclose(logits, tiny_engine.logits(IDS).cpu(), atol=0.1)


def test_users_at_once_never_get_each_other_s_adapter(
    tiny_engine, tiny_model, tiny_adapter, tmp_path
):
    adapters = [None, tiny_adapter, save_adapter(tiny_model, tmp_path, seed=2)]

    def ask(adapter):
        return tiny_engine.generate("Why?", "{6}", adapter).text

    expected = list(map(ask, adapters))
    assert len(set(expected)) == 3
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, adapters * 12)) == expected * 12


@pytest.mark.parametrize(
    ("quantization", "onednn", "layer"),
    [("nf4", False, "Linear4bit"), ("int8", False, "Linear8bitLt"), ("int8", True, "Linear")],
)
def test_quantized_models_compare(
    tiny_model, tiny_engine, tiny_adapter, monkeypatch, quantization, onednn, layer
):
    if onednn and (torch.cuda.is_available() or not has_int8()):
        pytest.skip("this machine runs int8 through bitsandbytes")
    monkeypatch.setattr("graftlab.engine.model.precision.has_int8", lambda: onednn)
    engine = Engine.load(tiny_model, quantization, "float32")
    assert type(engine.backbone.model.model.layers[0].mlp.Wi).__name__ == layer
    assert engine.describe()["precision"] == f"{quantization} (float32)"
    exact, rounded = tiny_engine.logits(IDS), engine.logits(IDS)
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.5
    sides = engine.compare("Why?", "{4}<literal>a, b</literal>{4}", adapter=tiny_adapter)
    assert sides.vanilla.text != sides.graft.text
    assert sides.vanilla.text == engine.generate("Why?", "{4}<literal>a, b</literal>{4}").text


def test_without_fast_int8_auto_quantizes_only_a_large_model_on_a_gpu(monkeypatch):
    monkeypatch.setattr("graftlab.engine.model.precision.has_int8", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_: True)
    chosen = [
        str(choose_precision("auto", "auto", size, device))
        for device in ("cuda", "cpu")
        for size in (8 * 10**9, 15 * 10**7)
    ]
    assert chosen == ["nf4 (bfloat16)", "bfloat16", "bfloat16", "float32"]


def test_bad_adapters_are_explained(tiny_engine, tiny_model, tmp_path):
    damaged = save_adapter(tiny_model, tmp_path / "damaged")
    (damaged / "adapter_model.safetensors").write_bytes(b"cut short")
    broken = save_adapter(tiny_model, tmp_path / "nan") / "adapter_model.safetensors"
    save_file({key: value * torch.nan for key, value in load_file(broken).items()}, broken)
    cases = {
        "starter": "does not fit .* trained on answerdotai/ModernBERT-base",
        tmp_path / "absent": "no adapter at",
        save_adapter(tiny_model, tmp_path / "zero", trained=False): "changes nothing",
        save_adapter(tiny_model, tmp_path / "dora", use_dora=True): "not a plain LoRA",
        damaged: "damaged",
        broken.parent: "NaN",
        "none": "needs an adapter",
    }
    for adapter, words in cases.items():
        with pytest.raises(InputError, match=words):
            tiny_engine.compare("Why?", "{2}", adapter=adapter)


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("config.json", json.dumps({"model_type": "gpt2"}), "is a gpt2 model"),
        ("config.json", json.dumps({"model_type": "llama"}), "is a llama model"),
        ("config.json", json.dumps({"model_type": "bart"}), "is a bart model"),
        ("config.json", json.dumps({"model_type": "bert", "is_decoder": True}), "is a bert model"),
        ("config.json", json.dumps({"model_type": "bert", "hidden_size": 7}), "does not describe"),
        ("config.json", "{", "no readable config.json"),
        ("model.safetensors", "cut short", "could not be loaded"),
        ("model.safetensors", None, "lacks some of its"),
        ("tokenizer.json", "{}", "tokenizer"),
    ],
)
def test_bad_models_are_explained(tiny_model, tmp_path, file, content, words):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(InputError, match=words):
        Engine.load(folder)


def test_an_empty_file_of_the_older_weights_is_explained(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").touch()
    with pytest.raises(InputError, match=r"could not be loaded \(EOFError\)"):
        Engine.load(folder)


@pytest.mark.parametrize("fault", ["missing", "unused"])
def test_weights_are_never_made_up_or_dropped(tiny_model, tmp_path, fault):
    weights = shutil.copytree(tiny_model, tmp_path / "model") / "model.safetensors"
    tensors = {key: value.clone() for key, value in load_file(weights).items()}
    if fault == "missing":
        del tensors["head.dense.weight"]
    else:
        tensors["model.layers.9.mlp.Wi.weight"] = torch.zeros(1)
    save_file(tensors, weights)
    with pytest.raises(InputError, match="missing or unexpected"):
        Engine.load(weights.parent)


def test_a_host_reports_what_went_wrong(tiny_model, tmp_path):
    host = EngineHost(str(tiny_model), "auto")
    assert host.wait().generate("Why?", "{2}").steps > 0
    assert host.status()["adapter"] is None
    assert "does not fit" in host.status()["adapter_error"]
    host = EngineHost(str(tmp_path), "auto")
    with pytest.raises(InputError, match=r"config\.json"):
        host.wait()
    assert host.status()["state"] == "failed"


def test_settling_does_not_try_a_failed_load_again(tmp_path, caplog):
    host = EngineHost(str(tmp_path), "auto")
    host.start()
    host.settle()
    host.settle()
    assert host.status()["state"] == "failed"
    assert caplog.text.count(host.status()["error"]) == 1


def test_no_kernel_is_fetched_from_the_hub(tiny_model, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "transformers.PreTrainedModel.set_use_kernels", lambda _, use, *rest: asked.append(use)
    )
    Engine.load(tiny_model)
    assert asked == [False]
