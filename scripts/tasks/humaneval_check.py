"""Stands in for the hub's `code_eval` metric. It runs the model's code, with no sandbox."""

import subprocess
import sys
import tempfile

SECONDS = 10
# An answer that merely exits with 0 has not passed.
PASSED = 73


def score(problem: dict[str, str], answers: list[str]) -> dict[str, float]:
    program = (
        f"{problem['prompt']}{answers[0]}\n{problem['test']}\n"
        f"check({problem['entry_point']})\nraise SystemExit({PASSED})"
    )
    with tempfile.TemporaryDirectory() as folder:
        try:
            status = subprocess.run(
                [sys.executable, "-I", "-"],
                input=program.encode(),
                cwd=folder,
                timeout=SECONDS,
                capture_output=True,
            ).returncode
        except subprocess.TimeoutExpired:
            status = None
    return {"pass@1": float(status == PASSED)}
