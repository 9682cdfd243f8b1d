"""What a system is asked, and what it answers."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from html import escape
from statistics import fmean
from typing import Any, Literal, NamedTuple

from ..common.plurals import plural
from .notation import AnchorKind


@dataclass(frozen=True)
class Request:
    prompt: str
    canvas: str
    seed: int = 0


@dataclass(frozen=True)
class Segment:
    """One part of the canvas, filled in. An anchor's `text` is as it was typed."""

    kind: Literal["generated", "anchor", "fixed"]
    text: str
    anchor: AnchorKind | None = None
    hidden: bool = False


@dataclass(frozen=True)
class Generation:
    """An answer, with one segment for each part of the canvas.

    `forwards` counts the rows that went through the model for it: guidance adds a second
    row to a step. `seconds` is the wall time until it was whole, without loading.
    `triggers` counts the steps at which FoCore-A's trigger fired. Under the `probe` setting,
    `anchor_masses` holds each step's Anchor Mass in each layer.
    """

    segments: tuple[Segment, ...]
    steps: int = 0
    forwards: int = 0
    seconds: float = 0.0
    token_ids: tuple[int, ...] = ()
    notices: tuple[str, ...] = ()
    triggers: int = 0
    anchor_masses: tuple[tuple[float, ...], ...] = ()

    @property
    def anchor_mass(self) -> float | None:
        return fmean(map(fmean, self.anchor_masses)) if self.anchor_masses else None

    @property
    def text(self) -> str:
        return visible_text(self.segments)

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "segments": [asdict(segment) for segment in self.segments],
            "steps": self.steps,
            "forwards": self.forwards,
            "seconds": round(self.seconds, 3),
            "triggers": self.triggers,
            "notices": list(self.notices),
            **({"anchor_mass": self.anchor_mass} if self.anchor_masses else {}),
        }

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        """For notebooks. MathJax would read the text between two dollar signs as a formula."""
        facts = " ".join([f"{plural(self.steps, 'step')}, {self.seconds:.1f} s.", *self.notices])
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap">'
            f"{''.join(map(_html, self.segments))}\n<small>{escape(facts)}</small></div>"
        )


class Comparison(NamedTuple):
    vanilla: Generation
    graft: Generation

    def __str__(self) -> str:
        return f"Vanilla: {self.vanilla.text.strip()}\n\nGraft: {self.graft.text.strip()}"

    def _repr_html_(self) -> str:
        sides = (
            f'<div style="flex: 1 1 18em"><b>{name}</b>{side._repr_html_()}</div>'
            for name, side in (("Vanilla", self.vanilla), ("Graft", self.graft))
        )
        return f'<div style="display: flex; flex-wrap: wrap; gap: 1.5em">{"".join(sides)}</div>'


def visible_text(segments: Iterable[Segment]) -> str:
    """What a reader sees: everything but the hidden anchors."""
    return "".join(segment.text for segment in segments if not segment.hidden)


def _html(segment: Segment) -> str:
    """Anchors are highlighted, and fixed text is dimmed."""
    text = escape(segment.text)
    if segment.hidden:
        return f"<mark><small>[{segment.anchor}: {text}]</small></mark>"
    if segment.kind == "anchor":
        return f"<mark>{text}</mark>"
    return f'<span style="opacity: 0.65">{text}</span>' if segment.kind == "fixed" else text
