import json

import pytest

from graftlab import InputError
from graftlab.engine.model.adapter_names import RECORD
from graftlab.engine.model.families import DEFAULT_MODEL, SMALL_MODEL
from graftlab.train.trainers import runs
from graftlab.train.trainers.settings import SftSettings

# As version 0.1.0 wrote it when no flag was given.
EARLIER = {
    **{"format": 1, "method": "graft-sft", "model": None, "quantization": "auto", "dtype": "auto"},
    **{"epochs": 1, "max_steps": None, "batch_size": 4, "learning_rate": 5e-4, "rank": 16},
    **{"seed": 0, "trainer_flags": {}, "suffix_share": 0.5},
}


def test_a_run_that_named_no_model_resumes_on_the_one_that_was_then_the_default(tmp_path):
    assert runs.new_record("graft-sft", SftSettings())["model"] == DEFAULT_MODEL
    (tmp_path / RECORD).write_text(json.dumps(EARLIER))
    (tmp_path / "checkpoint-50").mkdir()

    def resume(**flags):
        settings = runs.with_model_of_run(SftSettings(**flags), tmp_path)
        assert runs.finished_record(tmp_path, runs.new_record("graft-sft", settings)) is None
        return settings.model

    assert resume() == resume(model=SMALL_MODEL) == SMALL_MODEL
    with pytest.raises(InputError, match=f"differs in model .it has {SMALL_MODEL}"):
        resume(model=DEFAULT_MODEL)
    with pytest.raises(InputError, match="differs in control"):
        resume(control=True)
