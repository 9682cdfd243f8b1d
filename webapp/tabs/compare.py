"""The Compare tab: vanilla and Graft side by side, on a canvas that the user edits."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any, Literal

import gradio as gr
from pydantic import BaseModel

from ...annotation.checks.text_checks import text_checks
from ...annotation.checks.verdicts import Recognise, included_spans, verdicts
from ...engine.canvas.generation import Segment
from ...engine.canvas.items import Item
from ...engine.canvas.notation import (
    Anchor,
    AnchorKind,
    Canvas,
    Gap,
    Part,
    parse_canvas,
    read_parts,
    stray_tag_warning,
)
from ...engine.canvas.spans import DEFAULT_PROMPT, span_canvas
from ...engine.canvas.styles_and_moves import MOVES, STYLES
from ...engine.model.sampler import (
    CHOICES,
    DEFAULT_CFG_SCALE,
    DEFAULT_THRESHOLD,
    RANGES,
    Sampler,
    check_seed,
)
from ..routing.rates import SAVES, visitor_of
from ..runtime.recognition import Recognition
from .live import LiveTab, Run, Update, paced
from .page_assets import read_asset

# The settings that the page offers. The length cap is not among them: it protects the server.
SETTINGS = (
    *("decoder", "temperature", "top_p", "frequency_penalty", "copy_penalty"),
    *("phrase_bonus", "block_length", "steps", "cache", "anchor_bias"),
    *("cfg_scale", "threshold", "focore_weight", "focore_tau", "focore_extra", "focore_floor"),
    *("focore_cache", "focore_refresh", "focore_guide_below"),
    *("suppress_tags", "tags"),
)


class SpanForm(BaseModel):
    """`start` and `stop` count characters. An empty `kind` is no anchor."""

    prompt: str
    text: str
    start: int
    stop: int
    kind: AnchorKind | Literal[""]
    anchor: str


class CompareTab(LiveTab):
    def build(self, save: Callable[[Item], None]) -> None:
        self._save = save
        self._recognition = Recognition(busy=lambda: len(self._line) > 0)
        setup = {
            "names": {"style": STYLES, "discourse": MOVES},
            "examples": json.loads(read_asset("compare/examples.json")),
            "settings": {name: _allowed(name) for name in SETTINGS},
            "max_gap": Sampler().max_length,
            "default_prompt": DEFAULT_PROMPT,
        }
        calls = self.read_canvas, self.span_item, self.save_item, self.warm_up_checks
        self.mount("compare", setup, calls)

    def engine_status(self, _: Any = None) -> dict[str, Any]:
        status = super().engine_status()
        if status["state"] != "ready":
            return status
        preset = asdict(self._host.wait().preset)
        preset |= {"cfg_scale": DEFAULT_CFG_SCALE, "threshold": DEFAULT_THRESHOLD}
        return {**status, "preset": {name: preset[name] for name in SETTINGS}}

    def warm_up_checks(self, _: Any = None) -> dict[str, Any]:
        if ready := self._host.status()["state"] == "ready":
            self._recognition.warm_up()
        return {"warming": ready}

    def read_canvas(self, request: dict[str, Any]) -> dict[str, Any]:
        parts = [_describe(part) for part in read_parts(request["canvas"])]
        return {"parts": parts, "warning": stray_tag_warning(request["canvas"])}

    def span_item(self, request: dict[str, Any]) -> dict[str, Any]:
        form = SpanForm.model_validate(request)
        anchor = Anchor(form.kind, form.anchor) if form.kind else None
        canvas = span_canvas(form.text, form.start, form.stop, anchor)
        prompt = form.prompt if form.prompt.strip() else DEFAULT_PROMPT
        return {"prompt": prompt, "canvas": str(canvas)}

    def save_item(self, form: dict[str, Any], request: gr.Request) -> dict[str, Any]:
        self._rates.spend(SAVES, visitor_of(request))
        typed = [form["prompt"], form["canvas"]]
        digest = hashlib.sha256(json.dumps(typed).encode()).hexdigest()[:12]
        item = Item(f"saved-{digest}", *typed)
        self._check_fit(item)
        self._save(item)
        return {"saved": True}

    def _check_fit(self, item: Item) -> None:
        """Refuse what a run would. `Engine.check` needs the device, which ZeroGPU lends to runs."""
        engine = self._host.wait()
        from ...engine.model.canvas_tokens import lay_out

        cap = min(engine.preset.max_length, engine.backbone.max_length)
        lay_out(engine.backbone.vocabulary, item.prompt, parse_canvas(item.canvas), cap=cap)

    def _check(self, run: Run, item: Item) -> None:
        check_seed(run.seed)
        Sampler().but(**_offered(run.settings))

    def _updates(self, run: Run) -> Iterator[Update]:
        engine = self._host.wait()
        sides, sampler = self._sides(run.sides), engine.preset.but(**_offered(run.settings))
        with closing(engine.stream(run.prompt, run.canvas, sides, run.seed, sampler)) as steps:
            for snapshots in paced(steps):
                yield {
                    "sides": [
                        {**generation.to_json(), "gaps": gaps, "finished": finished}
                        for generation, gaps, finished in snapshots
                    ]
                }

    def _afterwards(self, run: Run, last: Update) -> Iterable[Update]:
        if "sides" not in last:
            return ()
        canvas = parse_canvas(run.canvas)
        named = any(anchor.name for anchor in canvas.anchors)
        recognise = self._recognition.wait() if named else None
        answers = ([Segment(**segment) for segment in side["segments"]] for side in last["sides"])
        return [{**last, "checks": [_checks(canvas, answer, recognise) for answer in answers]}]


def _checks(canvas: Canvas, answer: list[Segment], recognise: Recognise | None) -> dict[str, Any]:
    judged = zip(canvas.anchors, verdicts(canvas, answer, recognise), strict=True)
    return {
        "anchors": [_describe(anchor) | asdict(verdict) for anchor, verdict in judged],
        "included": included_spans(canvas, answer),
        "one_answer": bool(text_checks(canvas, answer)["one_answer"]),
    }


def _allowed(name: str) -> dict[str, Any]:
    if name in CHOICES:
        # Every preset names a decoder.
        return {"choices": [choice for choice in CHOICES[name] if choice or name != "decoder"]}
    if name not in RANGES:
        return {"flag": True}
    kind, low, high = RANGES[name]
    return {"low": low, "high": high, "whole": kind is int}


def _offered(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in SETTINGS}


def _describe(part: Part) -> dict[str, Any]:
    if isinstance(part, Gap):
        return {"kind": "gap", "tokens": part.tokens}
    if isinstance(part, Anchor):
        return {"kind": part.kind, "text": part.text, "name": part.name}
    return {"kind": "fixed", "text": part.text}
