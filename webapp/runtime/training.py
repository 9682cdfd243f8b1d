"""Training of a round, in a process of its own: `graftlab train dpo`.

All that is known of it is on disk, so a server that restarts still shows it, and can stop it.
"""

import json
import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from ...annotation.feedback.progress import read_progress
from ...annotation.rounds import latest_round
from ...engine.common.errors import InputError
from ...engine.common.textfiles import write_text
from .engine_host import EngineHost
from .hosting import on_space, on_zero_gpu

_LIBRARIES = ("datasets", "peft", "trl")


def why_not_here(has_model: bool) -> str | None:
    """Why this server cannot train, if it cannot."""
    if on_zero_gpu():
        return "ZeroGPU lends its GPU for seconds at a time, so a round cannot train here."
    if not has_model:
        return "This server was started for rating only, so it does not train."
    if not all(map(find_spec, _LIBRARIES)):
        return "The libraries for training are not installed on this server."
    return None


def commands_elsewhere(home: Path, study: str) -> list[str]:
    """For a terminal on this machine or, from a Space, in the folder of a downloaded backup."""
    train = ["graftlab", "train", "dpo", f"--study={study}"]
    if on_space():
        return ["graftlab study restore graftlab-backup.db", shlex.join(train)]
    return [shlex.join([*train, f"--home={home.resolve()}"])]


class TrainingJob:
    """One at a time for a home."""

    def __init__(self, home: Path) -> None:
        self._home = home.resolve()
        self._folder = self._home / "training" / "latest-job"
        self._job, self._progress, self._log = (
            self._folder / name for name in ("job.json", "progress.json", "log.txt")
        )
        self._lock = threading.Lock()

    def start(self, study: str, host: EngineHost, flags: Mapping[str, object]) -> None:
        """The round goes on from the model's latest one, or else from the served adapter."""
        parent = None if latest_round(self._home, host.model) else host.adapter
        flags = {"home": self._home, "study": study, "model": host.model, "parent": parent, **flags}
        given = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        with self._lock:
            if self._process(job := _read(self._job)):
                raise InputError(f"A round is already training on {job['study']}. Wait or stop it.")
            self._folder.mkdir(parents=True, exist_ok=True)
            self._progress.unlink(missing_ok=True)
            command = [sys.executable, "-P", "-m", "graftlab", "train", "dpo", *given]
            with self._log.open("wb") as log:
                process = psutil.Popen(
                    [*command, f"--progress={self._progress}"],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            self._write({"study": study, "pid": process.pid, "began": process.create_time()})
            if psutil.POSIX:
                process.nice(min(19, process.nice() + 10))  # Raters who are saving come first.
            threading.Thread(target=process.wait, name="train-round", daemon=True).start()

    def stop(self) -> None:
        with self._lock, suppress(psutil.NoSuchProcess):
            if process := self._process(job := _read(self._job)):
                self._write(job | {"stopped": True})
                process.terminate()

    def running_on(self) -> str | None:
        """The study whose round is training."""
        job = _read(self._job)
        return job["study"] if self._process(job) else None

    def state(self) -> dict[str, Any] | None:
        """The latest job: its study, the trainer's own progress, and a `state`.

        That is running, stopping, stopped, done or failed. `message` has the cause or the verdict.
        """
        with self._lock:
            if not (job := _read(self._job)):
                return None
            running = self._process(job)  # first, since the progress is whole once it has ended
            found = {**(read_progress(self._progress) or {}), "study": job["study"]}
        if running:
            return found | {"state": "stopping" if job.get("stopped") else "running"}
        if found.get("round"):
            return found | {"state": "done"}
        if job.get("stopped"):
            return found | {"state": "stopped"}
        unknown = f"It ended early, perhaps for lack of memory. Its log is {self._log}."
        return found | {"state": "failed", "message": found.get("message") or unknown}

    def _write(self, job: dict[str, Any]) -> None:
        write_text(self._job, json.dumps(job))

    @staticmethod
    def _process(job: dict[str, Any]) -> psutil.Process | None:
        """Its start time tells it from a later process with the same id."""
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(job["pid"])
            same = abs(process.create_time() - job["began"]) < 2
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_text("utf-8"))
    except FileNotFoundError:
        return {}
