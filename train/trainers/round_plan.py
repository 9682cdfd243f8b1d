"""What the next round starts from and trains on, worked out before any weights are loaded."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ...annotation import rounds
from ...annotation.feedback import preferences
from ...annotation.feedback.preference_files import read_preferences
from ...annotation.feedback.preferences import PreferenceSet
from ...engine.common.errors import InputError

_NEXT_STEPS = {
    preferences.OPEN: "When its rating is done, run `graftlab study close NAME`.",
    preferences.JUDGES_ONLY: "To train on judges' preferences, as model-labelled, add --judges.",
}
_COLLECT = (
    "To collect new ones: `graftlab study create NAME --purpose collect`, then invite raters "
    "and serve them; then `graftlab study close NAME`, and this command again. "
    "Or give a file with --preferences."
)


@dataclass(frozen=True)
class RoundPlan:
    """`parent` is an adapter as the engine takes it, or "none"."""

    model: str
    parent: str
    gathered: PreferenceSet


def plan_round(
    home: Path, file: Path | None, model: str | None, parent: str | None, judges: bool
) -> RoundPlan:
    if parent is None:
        latest = rounds.latest_round(home, model)
        parent = str(latest.folder) if latest else rounds.first_parent(model)
    parent = rounds.named_adapters(home).get(parent, parent)
    if parent != "none":
        if rounds.adapter_hash(parent) is None:
            raise InputError(
                f"There is no adapter at {parent}. Give --parent a round such as round-1, "
                "starter, starter-sft, none or an adapter's folder."
            )
        model = model or rounds.base_model_of(parent)
    if file:
        gathered = PreferenceSet(read_preferences(file))
    else:
        gathered = preferences.home_preferences(home, rounds.history_of(parent).preferences, judges)
    return RoundPlan(rounds.full_model_name(model), parent, gathered)


def left_out_lines(left_out: Counter[str]) -> list[str]:
    return [f"Left out, {reason}: {count}" for reason, count in (+left_out).most_common()]


def nothing_to_train(left_out: Counter[str]) -> str:
    steps = [step for reason, step in _NEXT_STEPS.items() if left_out[reason]] or [_COLLECT]
    return "\n".join(["There are no preferences to train on.", *left_out_lines(left_out), *steps])
