"""What the next round starts from and trains on, worked out before any weights are loaded."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ...annotation import rounds
from ...annotation.feedback import preferences
from ...annotation.feedback.preference_files import read_preferences
from ...annotation.feedback.preferences import PreferenceSet
from ...engine.model.adapter_names import (
    AdapterName,
    choose_adapter,
    full_model_name,
    implied_model,
    starters_for,
)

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
    model: str
    parent: AdapterName
    gathered: PreferenceSet


def plan_round(
    home: Path, file: Path | None, model: str | None, parent: str | None, judges: bool
) -> RoundPlan:
    """By default a round goes on from the latest, and a first one from what was rated."""
    if parent is None and (latest := rounds.latest_round(home, model)):
        parent = latest.adapter.name
    model = model or implied_model([parent], home)
    if not model and not file:
        model = next((m for m in preferences.collected_on(home) if starters_for(m)), None)
    model, found = choose_adapter(parent, model, home)
    if file:
        gathered = PreferenceSet(read_preferences(file))
    else:
        gathered = preferences.home_preferences(home, rounds.history_of(found).preferences, judges)
    return RoundPlan(full_model_name(model), found, gathered)


def left_out_lines(left_out: Counter[str]) -> list[str]:
    return [f"Left out, {reason}: {count}" for reason, count in (+left_out).most_common()]


def nothing_to_train(left_out: Counter[str]) -> str:
    steps = [step for reason, step in _NEXT_STEPS.items() if left_out[reason]] or [_COLLECT]
    return "\n".join(["There are no preferences to train on.", *left_out_lines(left_out), *steps])
