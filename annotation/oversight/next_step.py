"""What can be done with a study now, and which of those things comes next.

A step is an action of the Admin tab, or the name of the part of the study's page to go to.
"""

from dataclasses import dataclass, field
from typing import Any

from ...engine.common.plurals import plural
from ..study.overview import StudyProgress


@dataclass(frozen=True)
class Host:
    """What the server is doing for the study, and what it is able to do."""

    can_generate: bool = False
    generating: bool = False
    can_train: bool = False
    training: bool = False


@dataclass(frozen=True)
class Situation:
    """`raters` have a link and count. `round` was trained on the study, and is not yet tested."""

    progress: StudyProgress
    host: Host = Host()
    raters: int = 0
    has_open_link: bool = False
    undecided: int = 0
    preferences: dict[str, Any] = field(default_factory=dict)
    round: dict[str, Any] | None = None

    @property
    def can_train(self) -> bool:
        return self.host.can_train and bool(self.preferences.get("usable"))


@dataclass(frozen=True)
class NextStep:
    """`label` is for its button, where the step's own will not do."""

    text: str
    step: str | None = None
    label: str | None = None


def possible_steps(now: Situation) -> list[str]:
    made, is_open = now.progress, now.progress.state == "open"
    under_way = now.host.generating and not made.stopped
    unmade = is_open and made.generated < made.items and now.host.can_generate
    possible = {
        "stop": unmade and under_way,
        "resume": unmade and not under_way,
        "adjudicate": is_open and now.undecided > 0,
        "close": is_open,
        "reopen": made.state == "closed" and not made.archived,
        "unblind": made.state == "closed",
    }
    return [step for step, applies in possible.items() if applies]


def next_step(now: Situation) -> NextStep:
    made = now.progress
    if made.archived:
        return NextStep("Nothing, while it is archived.", "unarchive")
    if step := _in_the_loop(now):
        return step
    if made.state == "open":
        return _before_rating(now) or _while_rating(now)
    if made.state == "unblinded":
        return NextStep("Read the results, and download the report.", "results", "See the results")
    if made.purpose == "collect" and now.preferences.get("usable"):
        return NextStep("Train a round on its preferences.", "overview", "See how")
    return NextStep("Exclude any careless raters, and then unblind to see the results.", "unblind")


def _in_the_loop(now: Situation) -> NextStep | None:
    made = now.progress
    if now.host.training:
        return NextStep("Wait for the round that is training. Rating can go on meanwhile.")
    if now.round and not now.host.can_generate:
        command = f"graftlab study create NAME --round {now.round['number']}"
        return NextStep(f"{now.round['offer']} Make it with `{command}`.")
    if now.round:
        return NextStep(now.round["offer"], "test", "Preview its blind study")
    done = made.state != "open" or made.ratings >= made.ratings_wanted
    if now.can_train and (done or now.preferences["enough"]):
        return NextStep(
            f"Train a round on {plural(now.preferences['usable'], 'preference')}.", "train"
        )
    return None


def _before_rating(now: Situation) -> NextStep | None:
    made = now.progress
    if (waiting := made.items - made.generated) and (made.stopped or not now.host.generating):
        text = f"Generate the outputs of {plural(waiting, 'item')}"
        if now.host.can_generate:
            return NextStep(f"{text}.", "resume")
        return NextStep(f"{text} with `graftlab study resume`. This server cannot.")
    if made.pairs_held:
        text = f"Release or drop {plural(made.pairs_held, 'held pair')}, which may name a system."
        return NextStep(text, "items", "See the held pairs")
    missing = made.raters_needed - now.raters
    if made.ratings < made.ratings_wanted and missing > 0 and not now.has_open_link:
        raters = plural(missing, "more rater" if now.raters else "rater")
        return NextStep(f"Invite {raters}, and send each their link.", "raters", "Invite raters")
    return None


def _while_rating(now: Situation) -> NextStep:
    made = now.progress
    if left := max(0, made.ratings_wanted - made.ratings):
        wait = f"Wait for {plural(left, 'more rating')}."
        return NextStep(f"{wait} If your raters have all finished, invite another.")
    if now.undecided:
        return NextStep(
            f"All ratings are in. Close the study, or first send its "
            f"{plural(now.undecided, 'undecided pair')} to another rater, from the overview.",
            "close",
        )
    return NextStep("All ratings are in. Close the study.", "close")
