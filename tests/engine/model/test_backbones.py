"""Every family in every precision, any masked language model, and memory."""

import json
import shutil

import pytest
import torch
import transformers
from peft import LoraConfig, get_peft_model
from random_llada import write_adapter, write_model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from graftlab import Engine, InputError
from graftlab.engine.model import checkpoint, memory
from graftlab.engine.model.backbone import load_backbone, measure
from graftlab.engine.model.precision import Precision

AWKWARD = 'a, "b" 🐝 [MASK] <mask> </s> [SEP]'
CANVAS = f"{{5}}<literal>{AWKWARD}</literal>{{5}}"
WORDS = "bees dance to share the style and the way , why ? question answer : [ ] < > / mask sep s"
SPECIAL = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}


def save_random_adapter(folder, output):
    backbone = load_backbone(folder, "none", "float32")
    targets = list(backbone.checkpoint.family.lora_targets)
    config = LoraConfig(r=4, target_modules=targets, init_lora_weights=False)
    model = get_peft_model(backbone.model, config)
    model.save_pretrained(output, save_embedding_layers=False)
    return model


@pytest.mark.parametrize("family", ["llada", "mmada", "dream", "a2d-qwen3"])
def test_each_family_takes_adapters_in_every_precision(shared, tmp_path, family):
    folder, ids = shared / "oracle" / family, torch.arange(5, 25)[None]
    peft_model = save_random_adapter(folder, tmp_path)
    expected = peft_model(ids.to(peft_model.device)).logits
    if family == "dream":
        expected = torch.cat([expected[:, :1], expected[:, :-1]], 1)
    for quantization in ("none", "int8", "nf4"):
        engine = Engine.load(folder, quantization, "float32")
        error = (engine.logits(ids, adapter=tmp_path) - expected).norm() / expected.norm()
        assert error < 1e-4 if quantization == "none" else 1e-4 < error < 0.8
        for settings in ({"focore_cache": "open"}, {"decoder": "threshold", "cache": "prefix"}):
            sampler = engine.preset.but(**settings)
            sides = engine.compare("Why?", CANVAS, 0, tmp_path, sampler)
            assert sides.vanilla.token_ids != sides.graft.token_ids
            assert all(AWKWARD in side.text for side in sides)


def save_masked_lm(folder, architecture, pieces, **options):
    special = list(SPECIAL.values())
    if pieces == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(special_tokens=special, show_progress=False)
        tokenizer.train_from_iterator([WORDS], trainer)
    else:
        known = [*special, "▁", *sorted(set(WORDS) - {" "}), *(f"▁{w}" for w in WORDS.split()[:5])]
        tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in known], unk_id=3))
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        )
    names = {f"{role}_token": token for role, token in SPECIAL.items()}
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names)
    wrapped.save_pretrained(folder)
    stock = getattr(transformers, architecture)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = stock.config_class(
        vocab_size=len(wrapped), pad_token_id=1, initializer_range=0.2, **sizes, **options
    )
    torch.manual_seed(0)
    stock(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("architecture", "pieces", "options", "packs"),
    [
        ("BertForPreTraining", "wordpiece", {"intermediate_size": 64}, True),
        ("RobertaForMaskedLM", "unigram", {"intermediate_size": 64}, True),
        ("DistilBertForMaskedLM", "wordpiece", {"hidden_dim": 64}, True),
        ("DebertaV2ForMaskedLM", "unigram", {"intermediate_size": 64}, False),
    ],
)
def test_any_masked_lm_denoises_as_its_stock_class_would(
    tmp_path, architecture, pieces, options, packs
):
    folder = save_masked_lm(tmp_path / "model", architecture, pieces, **options)
    stock = save_random_adapter(folder, tmp_path / "adapter")
    engine = Engine.load(folder, dtype="float32")
    vocabulary = engine.backbone.vocabulary
    ids = [*vocabulary.encode_prompt("why"), *[vocabulary.mask_id] * 12, *vocabulary.closing_ids]
    logits = stock(torch.tensor([ids], device=stock.device)).logits[0, -13:-1]
    logits[:, vocabulary.mask_id] = -torch.inf
    at_once = type(engine.preset)(steps=1)
    assert (
        engine.denoise(ids, at_once, 0, tmp_path / "adapter")[-13:-1] == logits.argmax(-1).tolist()
    )

    assert set(vocabulary.encode(AWKWARD)) & vocabulary.control_ids <= {vocabulary.filler_id}
    assert vocabulary.decode(vocabulary.encode(" bees dance")) == " bees dance"
    assert AWKWARD in engine.compare("why", CANVAS, adapter=tmp_path / "adapter").graft.text
    assert AWKWARD in Engine.load(folder, "nf4").generate("why", CANVAS).text
    probing = engine.preset.but(probe=True, cache="dual")
    if packs:
        assert 0 < engine.generate("why", CANVAS, sampler=probing).anchor_mass < 1
    else:
        with pytest.raises(InputError, match="cannot be replaced"):
            engine.generate("why", CANVAS, sampler=probing)


def test_weights_in_the_older_format_load(tmp_path):
    folder = save_masked_lm(tmp_path, "BertForMaskedLM", "wordpiece", intermediate_size=64)
    expected = Engine.load(folder).logits([5, 6, 7])
    model = transformers.BertForMaskedLM.from_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").rename(folder / "aside")
    torch.testing.assert_close(Engine.load(folder).logits([5, 6, 7]), expected, atol=1e-3, rtol=0)


def test_a_block_diffusion_sibling_is_refused(shared, tmp_path):
    folder = shutil.copytree(shared / "oracle" / "a2d-qwen3", tmp_path / "Qwen3-diffusion-bd3lm")
    with pytest.raises(InputError, match="block-causal"):
        Engine.load(folder)


@pytest.fixture
def llada_8b(tmp_path):
    """LLaDA-8B's config, without its weights."""
    folder = write_model(tmp_path, "tiny")
    sizes = {"n_layers": 32, "d_model": 4096, "mlp_hidden_size": 12288, "embedding_size": 126464}
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | sizes | {"n_heads": 32, "n_kv_heads": 32})
    )
    return folder


def test_the_size_of_a_model_follows_from_its_config(llada_8b):
    size, _, head = measure(checkpoint.find_checkpoint(llada_8b, weights=False))
    assert (size.parameters, head) == (8_015_581_184, ["lm_head"])
    assert 6e9 < size.bytes_in(Precision("cuda", "bfloat16", "nf4")) < 8e9


@pytest.mark.parametrize(("free", "advice"), [(9e9, "--quantization nf4"), (2e9, "smaller model")])
def test_memory_is_checked_before_the_weights_are_downloaded(llada_8b, monkeypatch, free, advice):
    asked = []
    monkeypatch.setattr(checkpoint, "_fetch", lambda _, files, *__: asked.extend(files) or llada_8b)
    monkeypatch.setattr(memory, "free_bytes", lambda _: free)
    with pytest.raises(InputError, match=rf"needs about 18\.4 GB.*{advice}"):
        Engine.load("lab/llada", "none")
    assert asked == checkpoint._SMALL_FILES


def test_the_engine_outlives_running_out_of_memory(tmp_path):
    engine = Engine.load(write_model(tmp_path / "model", "tiny"))
    adapter = write_adapter(tmp_path / "adapter", "tiny")
    before = engine.compare("w1", "{6}", adapter=adapter)
    grab = engine.backbone.model.model.norm.register_forward_hook(lambda *_: torch.empty(2**58))
    with grab, pytest.raises(InputError, match=r"ran out of memory\. Shorten the canvas"):
        engine.compare("w1", "{6}", adapter=adapter)
    after = engine.compare("w1", "{6}", adapter=adapter)
    assert [side.text for side in after] == [side.text for side in before]
