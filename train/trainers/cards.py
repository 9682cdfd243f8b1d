"""A trained adapter's model card, from its record."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from ...annotation.feedback.verdict import graft_verdict, round_verdict
from ...annotation.formats import Section, format_sections

_SETTINGS = (
    *("epochs", "max_steps", "batch_size", "learning_rate", "dpo_beta", "draws", "held_out"),
    *("suffix_share", "drift_weight", "top_only", "use_strength"),
    *("rank", "lora_alpha", "lora_dropout", "lora_target_modules", "seed"),
)


def sft_card(record: dict[str, Any]) -> str:
    facts = {"Items": len(record["item_ids"])}
    if "parent" in record:
        facts["Parent"] = record["parent"]["name"]
    if record.get("control"):
        why = "It is a baseline for Graft: instruction-tuned on the same answers, without anchors."
        return _card(record, "control", facts, why)
    return _card(record, "Graft-SFT", facts)


def round_card(record: dict[str, Any]) -> str:
    parent = record["parent"]
    facts = {
        "Parent, and reference": parent["name"],
        "Parent's weights (SHA-256)": parent["hash"],
        "Pairs trained on": len(record["pair_ids"]),
        "Held-out preference accuracy": held_out_accuracy(record),
    }
    sources = [
        (source["study"] or "a file", source["labelled_by"] or "not stated", source["pairs"])
        for source in record["sources"]
    ]
    used = _table("Preferences", ("From", "Labels", "Pairs, with held out"), sources)
    left_out = _table("Left out", ("Reason", "Pairs"), record["result"]["left_out"].items())
    result = record["result"]
    verdict = _table("Verdict", ("Finding",), ([line] for line in round_verdict(result)))
    answers = _sample_table(result["check"], "Parent")
    checked = _table("Against vanilla", ("Finding",), ([v] for v in _against_vanilla(result)))
    return _card(record, "Graft-DPO", facts, verdict, answers, checked, used, left_out)


def side_by_side(check: dict[str, Any], baseline: str) -> list[str]:
    """The check's sample answers, as lines for a terminal."""
    width = max(len(baseline), len("Trained"))
    return [
        f"{label:<{width}}  {' '.join(text.split())}" + "\n" * (label == "Trained")
        for sample in check.get("samples", ())
        for label, text in zip(
            ("Prompt", "Canvas", baseline, "Trained"), _cells(sample), strict=True
        )
    ]


def _against_vanilla(result: dict[str, Any]) -> list[str]:
    return graft_verdict(result["vanilla_check"]) if "vanilla_check" in result else []


def _sample_table(check: dict[str, Any], baseline: str) -> str:
    header = "Prompt", "Canvas", baseline, "Trained"
    return _table("New prompts", header, map(_cells, check.get("samples", ())))


def _cells(sample: dict[str, str]) -> list[str]:
    return [sample[key] for key in ("prompt", "canvas", "parent", "trained")]


def held_out_accuracy(record: dict[str, Any]) -> str:
    if not (held := record["result"]["held_out"]):
        return "not measured: no prompt was held out"
    known = held["low"] is not None
    bounds = f"95% interval {held['low']:.1%} to {held['high']:.1%}" if known else "no interval"
    return f"{held['value']:.1%} ({bounds}; pairs: {held['pairs']}, prompts: {held['items']})"


def _card(record: dict[str, Any], method: str, facts: dict[str, Any], *sections: str) -> str:
    result = record["result"]
    # The Hub accepts only its own ids here, and a model from a folder has no revision.
    base = f"base_model: {json.dumps(result['base_model'])}\n" if result["base_revision"] else ""
    facts = {
        "Backbone": result["base_model"],
        "Backbone revision": result["base_revision"],
        "Precision": result["precision"],
        "Steps": result["steps"],
        **facts,
    }
    settings = {name: record.get(name) for name in _SETTINGS} | record["trainer_flags"]
    blocks = [
        f"---\nlibrary_name: peft\n{base}tags: [graftlab, lora, {method.lower()}]\n---",
        f"# A {method} adapter",
        "A LoRA for anchored masked diffusion, trained with graftlab. Use it with\n"
        "`graftlab generate --model BACKBONE --adapter FOLDER`. `training.json` has the rest.",
        _table("Training", ("Fact", "Value"), facts.items()),
        *sections,
        _table("Settings", ("Setting", "Value"), settings.items()),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(title: str, header: tuple[str, ...], rows: Iterable[Sequence[Any]]) -> str:
    known = [list(map(str, row)) for row in rows if row[-1] is not None]
    return format_sections([Section(title, header, known)], "markdown")
