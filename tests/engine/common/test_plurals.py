import pytest

from graftlab.engine.common.plurals import plural


@pytest.mark.parametrize(("count", "text"), [(0, "0 pairs"), (1, "1 pair"), (1001, "1,001 pairs")])
def test_only_one_is_singular(count, text):
    assert plural(count, "pair") == text
