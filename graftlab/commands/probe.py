"""`graftlab probe`."""

import argparse
import json
from dataclasses import asdict

from graftlab.annotation.formats import Section, format_sections
from graftlab.commands.generate import add_request, load_requested, read_request
from graftlab.commands.options import Commands, add_command
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.adapter_names import describe_adapter, vanilla_adapter
from graftlab.engine.model.sampler import Sampler
from graftlab.engine.probe import ALPHAS, CHECKPOINTS, Point, check_anchored, probe_settings, sweep


def register(commands: Commands) -> None:
    summary = "measure the attention that vanilla and Graft give an anchor"
    parser = add_command(commands, "probe", run, summary)
    add_request(parser, "an item file; the figures are means over its items")
    parser.add_argument(
        "--alpha",
        nargs="+",
        type=float,
        default=ALPHAS,
        help="the attention biases to sweep; the map is of the first (default: 0 1 2 3 4)",
    )
    parser.add_argument("--json", action="store_true", help="print every figure, and every map")


def run(arguments: argparse.Namespace) -> None:
    items, settings = read_request(arguments)
    for item in items:
        check_anchored(item)
    for alpha in arguments.alpha:
        Sampler().but(**probe_settings(alpha))
    if fixed := sorted(set(settings) & set(probe_settings(0))):
        raise InputError(f"The probe sets {fixed[0]} itself. Leave out --set {fixed[0]}.")
    system = load_requested(arguments, settings)
    points = list(sweep(system, items, arguments.alpha, arguments.seed))
    described = system.engine.describe(system.adapter)
    vanilla = vanilla_adapter(described["model"])
    if arguments.json:
        described |= {"vanilla_adapter": vanilla, "items": len(items)}
        print(json.dumps({**described, "points": list(map(asdict, points))}))
    else:
        _print_tables(points, f"Vanilla is {described['model']} with {describe_adapter(vanilla)}.")


def _print_tables(points: list[Point], note: str) -> None:
    def cell(mass: float | None) -> str:
        return "no adapter" if mass is None else f"{mass:.3f}"

    rows = [[f"{point.alpha:g}", cell(point.vanilla), cell(point.graft)] for point in points]
    sections = [Section("Anchor Mass", ["α", "Vanilla", "Graft"], rows, note)]
    if difference := points[0].difference:
        title = f"Graft minus vanilla at α = {points[0].alpha:g}, by the share of the steps taken"
        shares = [f"{i / (CHECKPOINTS - 1):.0%}" for i in range(CHECKPOINTS)]
        rows = [[str(n), *(f"{d:+.3f}" for d in row)] for n, row in enumerate(difference, 1)]
        sections.append(Section(title, ["Layer", *shares], rows[::-1]))
    print(format_sections(sections, "table"))
