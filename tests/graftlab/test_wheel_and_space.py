"""The wheel and a Space's folder, each run where the checkout cannot be imported."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import yaml
from app_client import entry_for, running
from packaging.version import Version
from preferring import fake_round
from studying import make_study

from graftlab.annotation.copies.backups import back_up
from graftlab.annotation.storage.store import Store
from graftlab.cli import main
from graftlab.engine.model.families import SMALL_MODEL

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("graftlab", "engine", "annotation", "train", "webapp", "docs")
SECRET = "a secret for the tests"
REQUEST = ("What do cats like?", "{3}<literal>Cats love warm places.</literal>{3}")


def bare_python(folder):
    """It sees the libraries, and not the .pth file by which the checkout is installed."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return Path(paths["scripts"], "python")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def answers(client):
    *_, last = client.compare(*REQUEST)
    return [side["text"] for side in last["sides"] if side["finished"]]


def test_the_wheel_has_every_file_and_works_with_the_starter(tmp_path):
    source, python = tmp_path / "source", bare_python(tmp_path / "environment")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pyc*"))
    files = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, source)
    [wheel] = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {f"graftlab/{name.removeprefix('graftlab/')}" for name in files}

    run(*pip, "--python", python, "install", "--no-deps", "--ignore-installed", wheel)
    (tmp_path / "engine.py").write_text("raise SystemExit('A user has an engine.py of their own.')")
    where = run(python, "-c", "import graftlab.engine as e; print(e.__file__)", cwd=tmp_path)
    assert where.startswith(str(tmp_path / "environment"))
    graftlab = python.with_name("graftlab")
    asking = ["--prompt", REQUEST[0], "--canvas", REQUEST[1], "--adapter", "starter", "--json"]
    small = ["--model", SMALL_MODEL]
    alone = json.loads(run(graftlab, "generate", *asking, *small, cwd=tmp_path))["text"]
    serve = [graftlab, "serve", "--port", "0", "--no-browser", *small]
    with running(serve, cwd=tmp_path) as (_, client):
        vanilla, graft = answers(client)
    assert vanilla != graft == alone


def test_a_space_that_is_wiped_has_every_rating_and_rates_without_a_gpu(tmp_path):
    python, bucket, gpu_log = (
        bare_python(tmp_path / "python"),
        tmp_path / "bucket",
        tmp_path / "gpu",
    )
    with Store(tmp_path / "laptop", create=True) as laptop:
        [token] = make_study(laptop, kind="preference", raters=1)
        back_up(laptop, bucket / "current" / "prepared.db")

    def start(**more):
        shutil.rmtree(tmp_path / "space", ignore_errors=True)
        assert main(["space", str(tmp_path / "space"), "--model", SMALL_MODEL]) == 0
        settings = {"SPACE_ID": "lab/test", "GRADIO_SERVER_NAME": "127.0.0.1"}
        settings |= {"GRADIO_SERVER_PORT": "0", "GRAFTLAB_ADMIN_SECRET": SECRET}
        settings |= {"GRAFTLAB_SNAPSHOTS": str(bucket), **more}
        return running([python, "app.py"], cwd=tmp_path / "space", env=os.environ | settings)

    def rate(client, count):
        page = client.call("rate/current", token, begin=True)
        for _ in range(count):
            page = client.call("rate/submit", token, entry=entry_for(page["pair"]))
        return page["progress"]["done"]

    with start() as (server, client):
        assert rate(client, 3) == 3
        on_cpu = answers(client)
        server.terminate()
        assert server.wait() == 0

    stand_in = {"PYTHONPATH": str(ROOT / "tests/support/zero_gpu"), "ZERO_GPU_LOG": str(gpu_log)}
    # A fork cannot use the threads of torch's CPU kernels.
    with start(SPACES_ZERO_GPU="true", OMP_NUM_THREADS="1", **stand_in) as (server, client):
        assert client.call("admin/status", SECRET, name="trial")["ratings"] == 3
        assert rate(client, 2) == 5
        assert "above the cap" in next(client.compare("Why?", "{5000}"))["error"]
        assert gpu_log.read_text().split() == ["decorate", "decorate", "launch"]
        assert answers(client) == on_cpu
        assert gpu_log.read_text().split()[-1] == "gpu:6"  # seconds of quota, for six masks
        assert "no room" in next(client.compare("word " * 1100, "{4}"))["error"]
        assert next(client.compare(*REQUEST))["error"].startswith("ZeroGPU quota exceeded")
        assert rate(client, 1) == 6


def test_a_space_for_rating_only_gives_zero_gpu_a_function_and_loads_no_torch(tmp_path):
    assert main(["space", str(tmp_path / "space"), "--rating-only"]) == 0
    (tmp_path / "space/torch.py").write_text("raise SystemExit('It is not installed.')")
    settings = {
        "SPACE_ID": "lab/test",
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "GRADIO_SERVER_PORT": "0",
    }
    settings |= {"SPACES_ZERO_GPU": "true", "ZERO_GPU_LOG": str(tmp_path / "gpu")}
    settings |= {"PYTHONPATH": str(ROOT / "tests/support/zero_gpu")}
    with running([sys.executable, "app.py"], cwd=tmp_path / "space", env=os.environ | settings):
        assert (tmp_path / "gpu").read_text().split() == ["decorate", "launch"]


def test_a_space_s_folder_has_its_round_and_nothing_else_of_the_home(tmp_path):
    home, space = tmp_path / "home", tmp_path / "space"
    with Store(home, create=True) as store:
        make_study(store)
    fake_round(home, 1, model="owner/model")
    (home / "rounds/round-1/preferences.jsonl").write_text("private")
    assert main(["space", str(space), "--home", str(home), "--adapter", "round-1"]) == 0
    assert {path.name for path in space.glob("adapters/round-1/*")} == {
        *("adapter_config.json", "adapter_model.safetensors", "training.json")
    }
    assert not list(space.rglob("*.db"))
    assert (space / "graftlab" / "docs" / "compare.md").is_file()
    assert "--adapter=adapters/round-1" in (space / "app.py").read_text()
    card = yaml.safe_load((space / "README.md").read_text("utf-8").split("---")[1])
    pins = dict(line.split("==") for line in (space / "requirements.txt").read_text().split())
    assert (card["sdk"], card["sdk_version"]) == ("gradio", pins["gradio"])
    assert (2, 8) <= Version(pins["torch"]).release[:2] <= (2, 13)  # as ZeroGPU demands
    assert not {"pydantic", "starlette"} & set(pins)  # The Hub's Gradio narrows their ranges.
    assert main(["space", str(tmp_path / "light"), "--rating-only"]) == 0
    assert "torch" not in (tmp_path / "light/requirements.txt").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--adapter", "round-9"], "no adapter at round-9"),
        (["--model", "./weights"], "Upload it to the Hub"),
        (["--model", "owner/other", "--adapter", "starter"], "was trained on"),
        (["--rating-only", "--model", "owner/other"], "loads no model"),
    ],
)
def test_a_space_that_could_not_work_is_not_written(tmp_path, capsys, flags, message):
    assert main(["space", str(tmp_path / "space"), "--home", str(tmp_path), *flags]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
