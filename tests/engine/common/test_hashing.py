import hashlib

from graftlab.engine.common.hashing import content_hash


def test_the_hashed_form_never_changes():
    written = rb'[{"a": null, "b": [1, 0.5]}, "\u00e9"]'
    assert content_hash(({"b": (1, 0.5), "a": None}, "é")) == hashlib.sha256(written).hexdigest()
