"""Preferences as tokens, and which of them are held out."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ...annotation.feedback.preference_files import Completion, PreferencePair
from ...annotation.feedback.preferences import PreferenceSet
from ...annotation.rounds import History, prompt_hash
from ...engine.canvas.generation import Segment
from ...engine.canvas.items import Item
from ...engine.canvas.notation import Anchor, Canvas, Fixed, Gap, Part, parse_canvas
from ...engine.common.errors import InputError
from ...engine.model.canvas_tokens import CanvasTokens, encode_fill, lay_out
from ...engine.model.detokenize import to_segments
from ...engine.model.vocabulary import Vocabulary
from ..losses.examples import Example, to_example


@dataclass(frozen=True)
class TokenPair:
    """`item` has the pair's prompt and canvas, which for plain answers is a gap for either."""

    source: PreferencePair
    item: Item
    chosen: Example
    rejected: Example


@dataclass
class PairSet:
    """`retokenized` counts the pairs with a side whose stored tokens were absent or did not fit."""

    train: list[TokenPair] = field(default_factory=list)
    held_out: list[TokenPair] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    retokenized: int = 0


def prepare_pairs(
    gathered: PreferenceSet, vocabulary: Vocabulary, history: History, held_out: float
) -> PairSet:
    result, usable = PairSet(left_out=Counter(gathered.left_out)), []
    for pair in gathered.pairs:
        if pair.split == "test":
            result.left_out["of the test split"] += 1
            continue
        sides = pair.chosen, pair.rejected
        sized = pair if pair.canvas else replace(pair, canvas=_one_gap(sides, vocabulary))
        stored = [_from_tokens(sized, side, vocabulary) for side in sides]
        try:
            chosen, rejected = (
                example or _from_segments(sized, side, vocabulary)
                for example, side in zip(stored, sides, strict=True)
            )
        except InputError:
            result.left_out["an output that is empty, or too long for the cap"] += 1
            continue
        if chosen.input_ids == rejected.input_ids:
            result.left_out["identical outputs"] += 1
            continue
        result.retokenized += not all(stored)
        usable.append(TokenPair(pair, Item(pair.id, pair.prompt, sized.canvas), chosen, rejected))
    kept_apart = _held_out_prompts([pair.source for pair in usable], history, held_out)
    for usable_pair in usable:
        apart = prompt_hash(usable_pair.source.prompt) in kept_apart
        (result.held_out if apart else result.train).append(usable_pair)
    return result


def _held_out_prompts(pairs: list[PreferencePair], history: History, share: float) -> set[str]:
    """The dev split, or else a share of the prompts. Never one that trained an ancestor."""
    unseen = [pair for pair in pairs if prompt_hash(pair.prompt) not in history.prompts]
    if dev := {prompt_hash(pair.prompt) for pair in unseen if pair.split == "dev"}:
        return dev
    wanted = int(share * len({prompt_hash(pair.prompt) for pair in pairs}))
    return set(sorted({prompt_hash(pair.prompt) for pair in unseen})[:wanted])


def _one_gap(sides: tuple[Completion, Completion], vocabulary: Vocabulary) -> str:
    """With room for the longer answer to end, so that where an answer ends is scored too."""
    longest = max(len(encode_fill(vocabulary, side.text, opens_answer=True)) for side in sides)
    return str(Canvas((Gap(longest + 1),)))


def _from_tokens(pair: PreferencePair, side: Completion, vocabulary: Vocabulary) -> Example | None:
    """The sequence as it was generated, if it is this prompt, canvas and text in this tokenizer."""
    ids = list(side.token_ids)
    if not ids or pair.tokenizer_hash != vocabulary.hash:
        return None
    if vocabulary.mask_id in ids or not all(0 <= token < vocabulary.size for token in ids):
        return None
    for tags in (True, False):
        try:
            layout = lay_out(
                vocabulary, pair.prompt, parse_canvas(pair.canvas), tags=tags, cap=len(ids)
            )
        except InputError:
            continue
        if (
            _fills(layout, ids, vocabulary)
            and to_segments(vocabulary, layout, ids) == side.segments
        ):
            return Example(ids, [p for gap in layout.gaps for p in gap], [])
    return None


def _fills(layout: CanvasTokens, ids: list[int], vocabulary: Vocabulary) -> bool:
    pairs = zip(layout.token_ids, ids, strict=False)
    return len(layout.token_ids) == len(ids) and all(
        given in (token, vocabulary.mask_id) for given, token in pairs
    )


def _from_segments(pair: PreferencePair, side: Completion, vocabulary: Vocabulary) -> Example:
    """Where the segments follow the canvas, a short text is padded to its gap, as in decoding."""
    canvas = parse_canvas(pair.canvas)
    follows = [s.kind == "generated" for s in side.segments] == [
        isinstance(part, Gap) for part in canvas.parts
    ]
    parts: list[Part] = []
    fills = []
    for index, (before, segment) in enumerate(pairwise([Segment("fixed", ""), *side.segments])):
        if segment.kind == "generated":
            parts.append(canvas.parts[index] if follows else Gap(1))
            # The layout takes a space off the text before a gap, for the gap's first word.
            owed = before.text.endswith(" ") and not before.hidden and segment.text[:1].strip()
            fills.append(" " + segment.text if owed else segment.text)
        elif segment.anchor:
            parts.append(Anchor(segment.anchor, segment.text))
        elif segment.text:
            parts.append(Fixed(segment.text))
    item = Item(pair.id, pair.prompt, str(Canvas(tuple(parts))), {"fills": fills})
    return to_example(item, vocabulary, pad=follows)
