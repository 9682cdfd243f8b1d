import random

import pytest

from graftlab.annotation.storage.store import Store


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "home", create=True) as store:
        yield store


@pytest.fixture
def chance():
    return random.Random(0)
