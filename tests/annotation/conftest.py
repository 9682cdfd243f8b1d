import pytest

from graftlab.annotation.storage.postgres import VARIABLE
from graftlab.annotation.storage.store import Store


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv(VARIABLE, request.getfixturevalue("postgres").new_database())
    with Store(tmp_path / "home", create=True) as store:
        yield store
