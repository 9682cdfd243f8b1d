"""A trained adapter's model card, from its record."""

import json
from collections.abc import Iterable
from typing import Any

from ...annotation.formats import Section, format_sections

_SETTINGS = (
    *("epochs", "max_steps", "batch_size", "learning_rate", "dpo_beta", "draws", "held_out"),
    *("rank", "suffix_share", "seed"),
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
    return _card(record, "Graft-DPO", facts, used, left_out)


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


def _table(title: str, header: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> str:
    known = [list(map(str, row)) for row in rows if row[-1] is not None]
    return format_sections([Section(title, header, known)], "markdown")
