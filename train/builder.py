"""Build in-place instruction-following (IIF) items from corpora of real answers."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from graftlab.engine.canvas import Anchor, Canvas, Gap
from graftlab.engine.errors import InputError
from graftlab.engine.items import Item, split_of
from graftlab.engine.layout import encode_fill
from graftlab.engine.vocabulary import Vocabulary
from graftlab.train.corpora import Source
from graftlab.train.cuts import Cut, find_cuts

LEVEL_SHARES = {"L1-embed": 0.34, "L1-include": 0.26, "L2": 0.12, "L3": 0.28}
POSITIONS = {"early": (0.1, 0.3), "middle": (0.4, 0.6), "late": (0.7, 0.9)}
_MAX_SLACK = 14

Candidate = tuple[Source, Cut]


def build_items(
    sources: Sequence[Source],
    vocabulary: Vocabulary,
    *,
    count: int,
    max_words: int,
    position: str | None = None,
    seed: int = 0,
) -> list[Item]:
    """At most `count` items, one from a source, spread evenly over styles and moves."""
    rng = random.Random(seed)
    pools: dict[str, dict[str | None, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        if len(source.prompt.split()) <= max_words // 2:
            for cut in find_cuts(source.answer, max_words, rng):
                if position in (None, _position_name(cut)):
                    pools[cut.anchor.level][cut.anchor.name].append((source, cut))
    if not pools:
        raise InputError(
            f"No answer could be cut into an item. An item needs two or more whole sentences "
            f"within {max_words} words, and a prompt of half that. Raise --max-words."
        )
    used: set[str] = set()
    chosen: list[Candidate] = []
    # Mined cuts are scarce, so they choose their sources first.
    for level in sorted(pools, reverse=True):
        share = LEVEL_SHARES[level] / sum(LEVEL_SHARES[other] for other in pools)
        chosen += _take_in_turn(list(pools[level].values()), round(count * share + 0.5), used, rng)
    rng.shuffle(chosen)
    return [_to_item(source, cut, vocabulary, rng) for source, cut in chosen[:count]]


def summarise(items: Sequence[Item]) -> str:
    counts = Counter((item.extra["level"], item.extra["split"]) for item in items)
    return "\n".join(
        f"{level:<11}" + "".join(f"{counts[level, s]:>7} {s}" for s in ("train", "dev", "test"))
        for level in LEVEL_SHARES
    )


def _take_in_turn(
    pools: list[list[Candidate]], count: int, used: set[str], rng: random.Random
) -> list[Candidate]:
    for pool in pools:
        rng.shuffle(pool)
    # Past this, a common move such as "However" would drown out the rare ones.
    if len(pools) > 1:
        pools = [pool[: 1 + 3 * count // (2 * len(pools))] for pool in pools]
    taken: list[Candidate] = []
    while len(taken) < count and (pools := [pool for pool in pools if pool]):
        for pool in pools:
            source, cut = pool.pop()
            if source.id not in used:
                used.add(source.id)
                taken.append((source, cut))
    return taken[:count]


def _to_item(source: Source, cut: Cut, vocabulary: Vocabulary, rng: random.Random) -> Item:
    front = _gap_for(encode_fill(vocabulary, cut.front, opens_answer=True), rng)
    back = _gap_for(encode_fill(vocabulary, cut.back, opens_answer=False), rng)
    anchor: Anchor = cut.anchor
    extra = {
        "level": anchor.level,
        "split": split_of(source.prompt),
        "position": _position_name(cut),
        "mined": anchor.level in ("L2", "L3"),
        "source": source.id,
        "fills": [cut.front, cut.back],
        "reference_front": cut.front,
    }
    canvas = Canvas((front, anchor, back))
    return Item(f"{source.id}-{anchor.kind}", source.prompt, str(canvas), extra)


def _gap_for(token_ids: list[int], rng: random.Random) -> Gap:
    """Most gaps are longer than their text, so that a model learns to end one early."""
    if rng.random() < 0.1:
        return Gap(len(token_ids))
    return Gap(len(token_ids) + rng.randint(1, min(_MAX_SLACK, 3 + len(token_ids) // 2)))


def _position_name(cut: Cut) -> str | None:
    share = len(cut.front) / (len(cut.front) + len(cut.back))
    return next((name for name, (low, high) in POSITIONS.items() if low <= share <= high), None)
