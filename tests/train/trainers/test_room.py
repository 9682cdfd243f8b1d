import pytest
from training_memory import measure_step
from trl import DPOConfig

from graftlab import InputError
from graftlab.engine.model.precision import Precision
from graftlab.train.trainers import room
from graftlab.train.trainers.settings import DpoSettings
from graftlab.train.trainers.trainer_config import trainer_config

LLADA_8B = """{"model_type": "llada", "n_layers": 32, "d_model": 4096, "n_heads": 32,
"n_kv_heads": 32, "mlp_hidden_size": 12288, "embedding_size": 126464, "weight_tying": false}"""


@pytest.fixture
def at_once(tmp_path, monkeypatch):
    """For DPO at the 8B shape in NF4, on a float16 card of which CUDA itself takes 1 GB."""
    (tmp_path / "config.json").write_text(LLADA_8B)
    monkeypatch.setattr(
        room, "choose_precision", lambda *_, **__: Precision("cuda:0", "float16", "nf4")
    )

    def at_once(gigabytes, tokens, draws):
        monkeypatch.setattr(room, "free_bytes", lambda _: (gigabytes - 1) * 10**9)
        work = room.Workload.of_pairs([tokens, 30], DpoSettings(draws=draws))
        return room.fitting_batch(str(tmp_path), DpoSettings(), work).at_once

    return at_once


def test_batches_are_sized_to_the_card_and_what_cannot_fit_is_refused(at_once):
    assert [at_once(16, 1024, 1), at_once(16, 1024, 4), at_once(12, 256, 4)] == [4, 1, 1]
    assert [at_once(12, 1024, 1), at_once(16, 1024, None)] == [1, 4]
    with pytest.raises(InputError, match=r"needs about 14\.2 GB.* 11\.0 GB is free.*--draws 1"):
        at_once(12, 1024, 4)


@pytest.mark.parametrize(("draws", "examples"), [(4, 1), (None, 4)])
def test_the_estimate_covers_a_step_on_fake_tensors(draws, examples):
    """One layer of the 8B shape. All the logits of its 8 rows would take 4 GB in float32."""
    measured, estimated = measure_step(
        (1, 4096, 12288, 126464), DpoSettings(draws=draws), examples, 1024
    )
    assert 2.2e9 < measured < min(estimated, 5e9)


def test_a_split_batch_is_accumulated_and_a_second_gpu_is_left_alone(tmp_path):
    class WithTwoGpus(DPOConfig):
        def __post_init__(self):
            super().__post_init__()
            self._n_gpu = 2

    settings = DpoSettings(trainer_flags=("--gradient_accumulation_steps", "3")).sized_for(60)
    config = trainer_config(WithTwoGpus, settings, Precision("cpu", "float32", "none"), tmp_path, 2)
    assert (config.train_batch_size, config.gradient_accumulation_steps, config.n_gpu) == (2, 6, 1)
