"""Tables of scores, as people save them."""
