"""What the next round starts from and trains on, worked out before any weights are loaded."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ...annotation import rounds
from ...annotation.feedback import outcomes, preferences
from ...annotation.feedback.preference_files import read_preferences
from ...annotation.feedback.preferences import PreferenceSet
from ...engine.common.datafiles import Columns
from ...engine.model.adapter_names import (
    AdapterName,
    adapter_at,
    choose_adapter,
    full_model_name,
    implied_model,
    starters_for,
)
from ...engine.model.families import DEFAULT_MODEL

_NEXT_STEPS = {
    preferences.OPEN: "When its rating is done, run `graftlab study close NAME`. To train on "
    "what it has so far, add --study NAME.",
    outcomes.WAITING: "Wait for more ratings, or close the study to take those that it has.",
    outcomes.JUDGES_ONLY: "To train on judges' preferences, as model-labelled, add --judges.",
}
_COLLECT = (
    "Only a collect study of pairs gives them: `graftlab study create NAME --purpose collect`, "
    "then invite raters "
    "and serve them; then `graftlab study close NAME`, and this command again. "
    "Or give a file with --preferences."
)


@dataclass(frozen=True)
class RoundPlan:
    model: str
    parent: AdapterName
    gathered: PreferenceSet
    source: Path


def plan_round(
    home: Path,
    file: Path | None,
    model: str | None,
    parent: str | None,
    judges: bool,
    study: str | None = None,
    columns: Columns | None = None,
) -> RoundPlan:
    """By default a round goes on from the latest, and a first one from what was rated."""
    if study is not None and not (model or parent):
        model = next(iter(preferences.collected_on(home, study)), None)
    if parent is None and (latest := rounds.latest_round(home, model)):
        parent = latest.adapter.name
    model = model or implied_model([parent], home)
    if not model and not file:
        rated = preferences.collected_on(home)
        model = next((m for m in rated if starters_for(m) or rounds.graft_adapter(home, m)), None)
    if parent is None and (graft := rounds.graft_adapter(home, model or DEFAULT_MODEL)):
        parent = graft.name
    model, found = choose_adapter(parent, model, home)
    if file:
        gathered = PreferenceSet(read_preferences(file, columns))
    else:
        used = rounds.history_of(found).preferences
        gathered = preferences.home_preferences(home, used, judges, study)
    return RoundPlan(full_model_name(model), found, gathered, file or home)


def recipe_of_run(output: Path | None) -> str:
    """A run from when the paper's recipe was the only one goes on with it."""
    earlier = (output and adapter_at(output).read_record()) or {}
    is_old = earlier.get("method") == "graft-dpo" and "top_only" not in earlier
    return "paper" if is_old else "graftlab"


def left_out_lines(left_out: Counter[str]) -> list[str]:
    return [f"Left out, {reason}: {count}" for reason, count in (+left_out).most_common()]


def nothing_to_train(source: Path, left_out: Counter[str]) -> str:
    steps = [step for reason, step in _NEXT_STEPS.items() if left_out[reason]] or [_COLLECT]
    opening = f"There are no preferences to train on in {source.resolve()}."
    return "\n".join([opening, *left_out_lines(left_out), *steps])
