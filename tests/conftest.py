import os
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
if os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Threads that share a core wait on each other.
# A developer's own settings would point the tests at real data.
for name in [name for name in os.environ if name.startswith(("GRAFTLAB_", "SPACE"))]:
    if name != "GRAFTLAB_BROWSER":
        del os.environ[name]
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_collection_modifyitems(items):
    """The slow files go first, so that neither process is left to run one of them alone."""
    items.sort(key=lambda item: item.nodeid.startswith(("tests/annotation", "tests/engine")))


def unavailable(reason):
    """Skip on a user's machine, but never in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        unavailable("the outside data in ../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)  # A busy machine is slow, not wrong.

    names = ["chromium", "chromium-browser", "google-chrome"]
    found = os.environ.get("GRAFTLAB_BROWSER") or next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        path = found or playwright.chromium.executable_path
        if not Path(path).exists():
            unavailable("no Chromium: install it, or set GRAFTLAB_BROWSER to its path")
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        chromium = playwright.chromium.launch(executable_path=path, args=quiet)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def postgres():
    from postgres_server import find_programs, running_postgres

    if not (programs := find_programs()):
        unavailable("no PostgreSQL: install it, and put initdb on the PATH")
    with running_postgres(programs) as server:
        yield server


@pytest.fixture
def chance():
    return random.Random(0)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from tiny import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(scope="session")
def tiny_adapter(tiny_model, tmp_path_factory):
    from tiny import save_adapter

    return save_adapter(tiny_model, tmp_path_factory.mktemp("tiny-adapter"))


@pytest.fixture(scope="session")
def tiny_engine(tiny_model):
    from graftlab import Engine

    return Engine.load(tiny_model, dtype="float32")
