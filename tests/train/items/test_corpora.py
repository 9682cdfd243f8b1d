import json

import datasets
import pytest

from graftlab import InputError
from graftlab.train.items.corpora import Source, read_corpora

POEM = "The rain is on the roof,\nThe wind is at the door."
LAYOUTS = {
    "dolly": (
        {"instruction": "Why?", "context": "Rain.", "response": "Clouds.", "category": "qa"},
        Source("dolly-1", "Why?\n\nRain.", "Clouds."),
    ),
    "alpaca": (
        {"instruction": "Why?", "input": "", "output": "Clouds.", "text": "Below is"},
        Source("alpaca-1", "Why?", "Clouds."),
    ),
    "lfqa": (
        {"q_id": "q7", "title": "Why?", "selftext": "Thanks!", "answers": {"text": ["A.", "B."]}},
        Source("q7", "Why?", "A."),
    ),
    "poetry": (
        {"conversation": f"User: On rain?\nAssistant: Here's a poem:\n\n{POEM}\nUser: More!"},
        Source("poetry-1", "On rain?", POEM),
    ),
}


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_hub_layout_reads_alike_from_a_dataset_and_from_a_file(tmp_path, name):
    record, source = LAYOUTS[name]
    table = datasets.Dataset.from_list([record])
    table.to_parquet(tmp_path / name / "data" / "train-00000-of-00001.parquet")
    table.to_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / f"{name}.jsonl").write_text(json.dumps(record))
    for corpus in (name, f"{name}.parquet", f"{name}.jsonl"):
        assert read_corpora([tmp_path / corpus]) == [source]


def test_a_hub_id_is_told_from_a_mistyped_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="owner/name cannot be loaded as a dataset"):
        read_corpora(["owner/name"])
    with pytest.raises(InputError, match=r"Cannot read data.corpus\.jsonl"):
        read_corpora(["data/corpus.jsonl"])


def test_records_without_an_answer_are_skipped(tmp_path):
    records = [{"title": "Why?", "answers": {"text": []}}, {"conversation": "User: Hello?"}]
    (tmp_path / "corpus").write_text(json.dumps(records))
    assert read_corpora([tmp_path / "corpus"]) == []


def test_reads_alpaca_s_array(shared):
    records = json.loads((shared / "data" / "alpaca_sample.json").read_text(encoding="utf-8"))
    read = {s.answer: s.prompt for s in read_corpora([shared / "data" / "alpaca_sample.json"])}
    record = next(record for record in records if record["input"])
    assert len(read) > 290
    assert read[record["output"]] == f"{record['instruction']}\n\n{record['input']}"


def test_half_an_emoji_is_dropped(tmp_path):
    (tmp_path / "corpus").write_text('{"question": "Why?", "answer": "So \\ud83dthere."}')
    assert read_corpora([tmp_path / "corpus"])[0].answer == "So there."


def test_a_corpus_without_answers_is_explained(tmp_path):
    (tmp_path / "corpus").write_text('\n{"instruction": "Why?", "reply": "Because."}')
    with pytest.raises(InputError, match="line 2: no field is named response"):
        read_corpora([tmp_path / "corpus"])
