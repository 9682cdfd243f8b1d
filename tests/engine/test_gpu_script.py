"""`scripts/gpu.py` at a tiny shape, where nothing but torch, transformers and peft is installed."""

import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "scripts"
ABSENT = [
    *("graftlab", "bitsandbytes", "pytest", "trl", "datasets", "pandas", "scipy", "sklearn"),
    *("gradio", "openai", "sqlmodel", "sqlalchemy", "krippendorff", "openpyxl", "matplotlib"),
]


def test_it_checks_and_times_from_a_bare_clone():
    code = f"import sys, gpu; sys.modules.update(dict.fromkeys({ABSENT})); gpu.main()"
    flags = ["--shape", "tiny", "--steps", "padded", "--tokens", "4"]
    done = subprocess.run(
        [sys.executable, "-c", code, *flags], cwd=SCRIPTS, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed  SFT and DPO learn" in done.stdout
    assert "\n| Reference loop |" in done.stdout and "\n| padded |" in done.stdout
