import pytest

from graftlab.annotation.storage.store import Store


@pytest.fixture
def store(tmp_path):
    """SQLite alone: the tests of a running study take the same queries to PostgreSQL."""
    with Store(tmp_path / "home", create=True) as store:
        yield store
