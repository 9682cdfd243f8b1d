"""`graftlab study plan`."""

from argparse import ArgumentTypeError, Namespace
from dataclasses import fields, replace
from typing import Any

from graftlab.commands.options import Commands, add_command, add_format, positive_int


def register(actions: Commands) -> None:
    summary = "work out the items, raters, hours and cost that a study needs"
    parser = add_command(actions, "plan", run, summary)
    count: dict[str, Any] = {"type": positive_int, "metavar": "N"}
    share: dict[str, Any] = {"type": _share, "metavar": "SHARE"}
    amount: dict[str, Any] = {"type": float, "metavar": "N"}

    add = parser.add_argument_group("what to find").add_argument
    add("--difference", **amount, help="in points of the total (default: 5%% of its range)")
    add("--win-rate", **share, help="instead, the better system's, such as 0.6 or 60%%")
    add("--power", **share, help="the chance of finding it (default: 0.8)")
    add("--items", **count, help="instead of finding the items, say what this many can show")

    add = parser.add_argument_group("the study, as for create").add_argument
    add("--systems", **count, help="how many (default: 2)")
    add(
        "--design",
        choices=["all-pairs", "baseline", "sampled", "single"],
        help="which outputs meet (default: all-pairs)",
    )
    add("--pairs-per-item", **count, help="for sampled (default: half the number of systems)")
    add("--raters", **count, dest="raters_per_pair", help="for each pair (default: 3)")
    add("--meetings", type=_meetings, metavar="N|all", help="how often a rater may meet one item")
    add("--rubric", metavar="FILE", help="your own, or paper (the default) or likert")
    add("--kind", choices=["rubric", "preference"], help="preference asks for the choice alone")

    add = parser.add_argument_group("assumptions").add_argument
    add("--pilot", metavar="STUDY", help="take the design, and measure these, from a rated study")
    add("--sd", **amount, help="of one rater's differences (default: 15%% of the total's range)")
    add("--ties", **share, help="the share of tied votes (default: 0.1)")
    add("--agreement", **share, help="the correlation between two raters (default: 0.5)")
    add("--seconds", **amount, help="for one rating (default: a guess from the rubric's length)")
    add("--hourly-pay", **amount, help="in any currency (default: 15)")
    add_format(parser)


def run(arguments: Namespace) -> None:
    from graftlab.annotation.reporting.pilot import from_pilot
    from graftlab.annotation.reporting.study_size import Assumptions, plan_size, render_size
    from graftlab.annotation.study.design.rubric_files import read_rubric
    from graftlab.annotation.study.loading import load_records

    base = Assumptions()
    if arguments.pilot:
        by_votes = arguments.win_rate is not None or arguments.kind == "preference"
        base = from_pilot(load_records(arguments.home, arguments.pilot), by_votes)
    rubric = read_rubric(arguments.rubric) if arguments.rubric else base.rubric
    if arguments.kind:
        rubric = replace(rubric, scoring=arguments.kind == "rubric")
    flags = {field.name: getattr(arguments, field.name, None) for field in fields(Assumptions)}
    given = {name: value for name, value in flags.items() if value is not None}
    print(render_size(plan_size(base.but(**given | {"rubric": rubric})), arguments.format))


def _meetings(text: str) -> int | str:
    return "all" if text.lower() == "all" else positive_int(text)


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a share, such as 0.6 or 60%") from None
