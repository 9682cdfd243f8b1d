"""Rebuild in-place instruction-following (IIF) items from corpora of real answers."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from ...engine.canvas.items import Item, split_of
from ...engine.canvas.notation import Anchor, AnchorKind, Canvas, Fixed, Gap
from ...engine.common.errors import InputError
from ...engine.model.canvas_tokens import encode_fill
from ...engine.model.vocabulary import Vocabulary
from ...engine.remote.client import Client
from .corpora import Source
from .cuts import Candidate, Cut, literal_cuts, mined_cuts, plain_cuts
from .plan import POSITIONS, Plan
from .rewriting import Rewriter
from .written import WRITTEN, written_answers, written_cuts

_MAX_SLACK = 14
_STEERED: dict[str, AnchorKind] = {"L2": "style", "L3": "discourse"}


def build_items(
    sources: Sequence[Source], vocabulary: Vocabulary, plan: Plan, client: Client | None = None
) -> list[Item]:
    """At most the plan's counts, one item from a source, spread evenly over styles and moves.

    With a `client`, its model rewrites the text after each style and discourse anchor.
    """
    origin = "rewritten" if client else "model-written" if plan.examples else "mined"
    if plan.examples and not sources and plan.counts.keys() - _STEERED.keys():
        sources = written_answers()
    pools: dict[str, list[Candidate]] = defaultdict(list)
    for source, cut in _candidates(sources, plan, origin):
        fits = len(cut.answer.split()) <= plan.max_words
        if fits and plan.position in (None, _position_name(cut)):
            pools[cut.anchors[0].level].append((source, cut))
    if not any(pools[level] for level in plan.counts):
        raise InputError(
            f"No answer could be cut into such an item. One needs {plan.anchors + 1} or more whole "
            f"sentences within {plan.max_words} words, and a prompt of half that; L2 needs verse. "
            "Raise --max-words, or add a corpus, --examples or --rewriter."
        )
    used: set[str] = set()
    items: list[Item] = []
    # Styles and moves are scarce, so they choose their sources first.
    for level, count in sorted(plan.counts.items(), reverse=True):
        random.Random(f"{plan.seed}:{level}").shuffle(pools[level])
        queue, kind = _unused(_in_turn(pools[level], count), used), _STEERED.get(level)
        if client and kind:
            queue = iter(Rewriter(client, plan.seed).rewrite(queue, kind, count))
        for source, cut in islice(queue, count):
            how = "model-written" if source.id.startswith(WRITTEN) else origin if kind else "cut"
            item = _to_item((source, cut), how, vocabulary, plan.seed)
            items.append(_as_span(item, cut, vocabulary, plan.seed) if plan.spans else item)
    if not items:
        raise InputError("Every rewrite failed the check. Choose a stronger --rewriter.")
    random.Random(plan.seed).shuffle(items)
    return items


def summarise(items: Sequence[Item], plan: Plan) -> str:
    counts = Counter((item.extra["level"], item.extra["split"]) for item in items)
    lines = []
    for level, wanted in plan.counts.items():
        built = {split: counts[level, split] for split in ("train", "dev", "test")}
        short = f"   short of the {wanted} wanted" if sum(built.values()) < wanted else ""
        lines.append(f"{level:<11}" + "".join(f"{n:>7} {s}" for s, n in built.items()) + short)
    return "\n".join(lines)


def fill_sizes(vocabulary: Vocabulary, fills: Sequence[str]) -> list[int]:
    return [len(encode_fill(vocabulary, fill, opens_answer=i == 0)) for i, fill in enumerate(fills)]


def canvas_of(sizes: Iterable[int], anchors: Sequence[Anchor]) -> Canvas:
    """Gaps of these sizes, with an anchor between each two."""
    parts = chain.from_iterable(zip_longest(map(Gap, sizes), anchors))
    return Canvas(tuple(filter(None, parts)))


def _candidates(sources: Sequence[Source], plan: Plan, origin: str) -> Iterator[Candidate]:
    for source in sources:
        if len(source.prompt.split()) > plan.max_words // 2:
            continue
        rng = random.Random(f"{plan.seed}:{source.id}")
        cuts = list(literal_cuts(source.answer, plan.anchors, plan.max_words, rng))
        if origin == "rewritten":
            cuts += plain_cuts(source.answer, plan.anchors, plan.max_words, rng)
        elif origin == "mined" and plan.anchors == 1:
            cuts += mined_cuts(source.answer, plan.max_words)
        yield from ((source, cut) for cut in cuts)
    if origin == "model-written":
        yield from written_cuts(plan.anchors, plan.seed)


def _in_turn(candidates: list[Candidate], count: int) -> Iterator[Candidate]:
    """One of each style or move, then another of each."""
    by_name: dict[str | None, list[Candidate]] = defaultdict(list)
    for source, cut in candidates:
        by_name[cut.anchors[0].name].append((source, cut))
    # Past this, a common move such as "However" would drown out the rare ones.
    cap = 1 + 3 * count // (2 * len(by_name)) if len(by_name) > 1 else None
    return filter(None, chain.from_iterable(islice(zip_longest(*by_name.values()), cap)))


def _unused(candidates: Iterable[Candidate], used: set[str]) -> Iterator[Candidate]:
    for source, cut in candidates:
        if source.id not in used:
            used.add(source.id)
            yield source, cut


def _to_item(candidate: Candidate, origin: str, vocabulary: Vocabulary, seed: int) -> Item:
    source, cut = candidate
    first = cut.anchors[0]
    item_id = f"{source.id}-{first.kind}" + (f"-x{len(cut.anchors)}" if cut.anchors[1:] else "")
    rng = random.Random(f"{seed}:{item_id}")
    sizes = [size + _slack(size, rng) for size in fill_sizes(vocabulary, cut.fills)]
    extra = {
        "level": first.level,
        "split": split_of(source.prompt),
        "position": _position_name(cut),
        "origin": origin,
        "source": source.id,
        "fills": list(cut.fills),
        **({"plain_fills": list(cut.plain)} if cut.plain else {}),
        "reference_front": cut.fills[0],
    }
    return Item(item_id, source.prompt, str(canvas_of(sizes, cut.anchors)), extra)


def _as_span(item: Item, cut: Cut, vocabulary: Vocabulary, seed: int) -> Item:
    """The canvas that rewriting a span makes. An embedded anchor's text becomes the gap."""
    before, fill, after = cut.span()
    size = len(encode_fill(vocabulary, fill, opens_answer=False))
    gap = Gap(size + _slack(size, random.Random(f"{seed}:{item.id}")))
    steering = [anchor for anchor in cut.anchors if anchor.hidden]
    canvas = Canvas((Fixed(before), *steering, gap, Fixed(after)))
    extra = {name: value for name, value in item.extra.items() if name != "plain_fills"}
    return Item(f"{item.id}-span", item.prompt, str(canvas), extra | {"fills": [fill]})


def _slack(tokens: int, rng: random.Random) -> int:
    """Most gaps are longer than their text, so that a model learns to end one early."""
    return 0 if rng.random() < 0.1 else rng.randint(1, min(_MAX_SLACK, 3 + tokens // 2))


def _position_name(cut: Cut) -> str | None:
    """Where the first anchor stands. A rewrite's length does not move it."""
    fills = cut.plain or cut.fills
    share = len(fills[0]) / len("".join(fills))
    return next((name for name, (low, high) in POSITIONS.items() if low <= share <= high), None)
