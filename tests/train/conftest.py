import pytest


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """A tiny ModernBERT with a vocabulary of its own, since a real one makes the head slow."""
    import torch
    from preferring import SOUR, SWEET
    from tokenizers import ByteLevelBPETokenizer
    from transformers import ModernBertConfig, ModernBertForMaskedLM, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("small-model")
    names = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "cls", "sep", "mask")}
    words = " ".join(["Question: Why so? Answer:<LITERAL> Bees dance.", *SWEET, *SOUR])
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator([words] * 2, special_tokens=[*names.values()], show_progress=False)
    pieces.save(str(folder / "tokenizer.json"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), **names)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    ids = {"pad": 0, "bos": 1, "cls": 1, "eos": 2, "sep": 2}
    config = ModernBertConfig(
        vocab_size=len(tokenizer),
        num_hidden_layers=2,
        initializer_range=0.3,
        **sizes,
        **{f"{name}_token_id": id_ for name, id_ in ids.items()},
    )
    torch.manual_seed(0)
    ModernBertForMaskedLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def small_engine(small_model):
    from graftlab import Engine

    return Engine.load(small_model, dtype="float32")


@pytest.fixture
def without_scorers(monkeypatch):
    """As on a machine that cannot download them. They take seconds to load."""
    from graftlab import InputError

    def unavailable():
        raise InputError("No connection.")

    monkeypatch.setattr("graftlab.train.trainers.output_check.Scorers", unavailable)
