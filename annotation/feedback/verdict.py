"""In plain words, whether training changed anything for the better, from its recorded figures."""

from typing import Any

from ...engine.common.plurals import plural

# Below this share of changed answers, a blind study would be mostly ties.
_FEW_CHANGED = 0.5
# A fall of this share is worth a word, even where the check is too small to be sure of it.
_LARGE_FALL = 0.1
# Each measure's name, which way is better, and how its values read.
_WATCHED = {
    "followed": ("anchor following", 1, "from {:.0%} of the answers to {:.0%}"),
    "text_loss": ("fluency", -1, "from a text loss of {:.2f} to {:.2f} (lower is more fluent)"),
}


def round_verdict(result: dict[str, Any]) -> list[str]:
    """Empty for a round whose record is older than verdicts."""
    if "check" not in result:
        return []
    return [_learned(result["held_out"]), *_changes(result["check"], "its parent")]


def graft_verdict(check: dict[str, Any]) -> list[str]:
    """For a Graft adapter against vanilla."""
    if not (followed := check.get("measures", {}).get("followed")):
        return _changes(check, "vanilla")
    better = followed["low"] is not None and followed["low"] > 0
    opening = "It follows anchors better" if better else "It is not shown to follow anchors better"
    shares = f"in {followed['trained']:.0%} of {followed['items']} answers"
    return [
        f"{opening} than vanilla: {shares}, against {followed['parent']:.0%}.",
        *_changes(check, "vanilla"),
    ]


def _learned(held: dict[str, Any] | None) -> str:
    if not held:
        return "Whether it learned is unknown, because no pair was held out."
    pairs = f"{held['value']:.0%} of {plural(held['pairs'], 'held-out pair')}"
    if held["beats_chance"]:
        return (
            f"It learned: it favours the chosen answer in {pairs}, and its margins add up to more "
            "than chance would give."
        )
    return (
        f"Nothing was learned that the held-out pairs can show: it favours the chosen answer in "
        f"{pairs}, which chance could give. More pairs, or raters who agree, would help."
    )


def _changes(check: dict[str, Any], other: str) -> list[str]:
    if not check.get("items"):
        return [f"Its answers were not compared with those of {other}."]
    changed = f"{check['changed']} of {plural(check['items'], 'new prompt')}"
    words = check["measures"]["words"]
    lines = [
        f"It answers {changed} differently from {other}, in {words['trained']:.0f} words on "
        f"average against {words['parent']:.0f}."
    ]
    if check["changed"] < _FEW_CHANGED * check["items"]:
        lines.append("Warning: the outputs barely changed, so a blind study would be mostly ties.")
    for key, (name, better, values) in _WATCHED.items():
        if not (figure := check["measures"].get(key)):
            continue
        before, after = figure["parent"], figure["trained"]
        sure = figure["low"] is not None and max(better * figure[k] for k in ("low", "high")) < 0
        if sure or better * (before - after) > _LARGE_FALL * before:
            fell = "fell" if sure else "may have fallen"
            lines.append(f"Warning: {name} {fell}, {values.format(before, after)}.")
    return [*lines, *check["notes"]]
