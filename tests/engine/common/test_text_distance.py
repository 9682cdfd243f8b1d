from hypothesis import given
from hypothesis import strategies as st

from graftlab.engine.common.text_distance import most_different, nearly_identical

BEES = "Bees dance to tell the hive where the best flowers are, and how far away."


def test_only_a_small_change_to_a_longer_text_is_nearly_identical():
    assert nearly_identical(BEES, BEES.replace("best", "good").upper())
    assert not nearly_identical("Yes.", "No.")
    assert not nearly_identical(BEES * 9 + "It is cold out.", BEES * 9 + "We all went home.")


def test_the_most_different_two_come_one_from_each_list():
    assert most_different([BEES, BEES + " Yes."], [BEES, "Trains run late.", BEES[:30]]) == (1, 1)


@given(st.text("ab ,", max_size=60), st.text("ab ,", max_size=60))
def test_the_order_of_two_texts_does_not_matter(one, other):
    assert nearly_identical(one, one)
    assert nearly_identical(one, other) == nearly_identical(other, one)
