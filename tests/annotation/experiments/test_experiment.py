import csv
import json
from dataclasses import replace

import pytest
from checking import CHECKS, SCORERS
from judging import scoring
from mock_endpoint import serving
from preferring import fake_round
from studying import FakeSystem, rows_of, write_lines

from graftlab.annotation.experiments.cells import contrasts, make_cells
from graftlab.annotation.experiments.config import ExperimentConfig, built_in_names, read_experiment
from graftlab.annotation.experiments.item_choice import choose_items, reshape
from graftlab.annotation.experiments.result_files import plot
from graftlab.annotation.experiments.results import study_results
from graftlab.annotation.experiments.running import Backend, run_studies
from graftlab.annotation.rounds import prompt_hashes
from graftlab.annotation.storage.schema import Output, Study
from graftlab.annotation.storage.store import Store
from graftlab.annotation.study.starter_items import starter_items
from graftlab.cli import main
from graftlab.engine.canvas.items import Item
from graftlab.engine.common.errors import InputError
from graftlab.engine.model.adapter_names import adapter_at, find_adapter, starters_for
from graftlab.engine.model.families import DEFAULT_MODEL, SMALL_MODEL

ITEMS = starter_items("evaluate")


class Counting(FakeSystem):
    """Its name plays no part, as a real system's does not."""

    def __init__(self, asked, limit, options):
        super().__init__(json.dumps(options, sort_keys=True), **options)
        self.asked, self.limit = asked, limit

    def generate(self, requests):
        if len(self.asked) >= self.limit:
            raise KeyboardInterrupt
        self.asked += requests
        return super().generate(requests)


def config_of(**keys):
    return ExperimentConfig(**{"name": "trial", "systems": ["vanilla", "graft"], "limit": 2} | keys)


def run(home, config, asked, limit=1000, model=SMALL_MODEL):
    backend = Backend(lambda _: lambda spec: Counting(asked, limit, spec.options), None)
    cells = make_cells(config, model)
    names = run_studies(config, cells, ITEMS, home, backend)
    return study_results(config, cells, home, names, lambda: CHECKS)


def test_a_stopped_run_resumes_and_experiments_share_their_cells(tmp_path):
    asked, config = [], config_of(settings={"temperature": 0.5})
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, config, asked, limit=6)
    results = run(tmp_path, config, asked)
    assert run(tmp_path, config, asked) == results == run(tmp_path / "unbroken", config, [])
    assert len(asked) == 12
    SCORERS.read.clear()
    swept = run(tmp_path, config_of(vary={"temperature": [0.5, 1.0]}), asked)
    assert (len(asked), len(SCORERS.read)) == (24, 12)
    for point in (point for point in results.points if not point.less):
        assert replace(point, cell=f"{point.cell}, temperature 0.5") in swept.points
    with Store(tmp_path) as store:
        assert [bool(study.unblinded_at) for study in rows_of(store, Study)] == [True, True]
        assert {output.seed for output in rows_of(store, Output)} == {r.seed for r in asked}


def test_positions_are_compared_item_by_item_and_plotted(tmp_path):
    config = config_of(vary={"position": [0.2, 0.5]}, against=[0.5], measures=["text_loss"])
    results = run(tmp_path, config, [])
    value = {(p.cell, p.less): p.value for p in results.points}
    early, middle = "graft, position 0.2", "graft, position 0.5"
    assert value[early, middle] == pytest.approx(value[early, ""] - value[middle, ""])
    (axes,) = plot(config, make_cells(config, SMALL_MODEL), results).axes
    dots = [line.get_ydata()[0] for line in axes.lines if len(line.get_ydata()) == 1]
    assert dots == [figure for (_, less), figure in value.items() if not less]


def test_items_are_reshaped():
    item = Item("1", "Poem?", "{10}<style>surreal</style>{20}", {"fills": ["a", "b"]})
    early = reshape(config_of(vary={"position": [0.2, 0.5]}), item, 0.2)
    assert (early.canvas, early.extra) == ("{6}<style>surreal</style>{24}", {})
    config = config_of(vary={"anchors": [1, 2]}, tokens=9)
    assert (
        reshape(config, item, 2).canvas == "{3}<style>surreal</style>{3}<style>haunting</style>{3}"
    )
    one, two = (Item(str(n), "?", "{2}<include>a</include>" * n + "{2}") for n in (1, 2))
    assert choose_items(config, [one, two], []) == [two]


def test_items_that_trained_an_adapter_never_count(tmp_path):
    items = [
        Item(split, f"{split}?", "{2}<style>serene</style>{2}", {"split": split})
        for split in ("train", "dev", "seen", "test")
    ]
    record = {"format": 1, "prompt_hashes": prompt_hashes(items[2:3])}
    (tmp_path / "training.json").write_text(json.dumps(record))
    assert (
        choose_items(
            config_of(), items, [find_adapter("none", DEFAULT_MODEL), adapter_at(tmp_path)]
        )
        == items[3:]
    )
    with pytest.raises(InputError, match="No item suits"):
        choose_items(config_of(), items[:3], [adapter_at(tmp_path)])


@pytest.mark.parametrize("name", built_in_names())
def test_every_built_in_experiment_can_be_planned(name):
    config = read_experiment(name)
    cells = make_cells(config)
    assert contrasts(config, cells)
    assert (
        config.tasks or len(choose_items(config, ITEMS, starters_for(DEFAULT_MODEL).values())) >= 10
    )


def test_the_narrowest_setting_wins_and_the_starter_is_left_off_other_models(tiny_adapter):
    config = config_of(settings={"temperature": 0.1, "top_p": 0.9, "steps": 4})
    cells = make_cells(
        config, SMALL_MODEL, systems=["Graft:steps=8"], settings={"top_p": 0.5, "steps": 6}
    )
    assert cells[1].system.options == {
        "adapter": "starter",
        "temperature": 0.1,
        "top_p": 0.5,
        "steps": 8,
    }
    cells = make_cells(read_experiment("levels"), "other/model", str(tiny_adapter))
    assert [cell.family for cell in cells] == ["vanilla", "graft"]


def test_vanilla_is_the_control_where_there_is_one_and_the_results_say_so(tmp_path):
    def adapters(name, **options):
        cells = make_cells(read_experiment(name), **options)
        return {
            c.family: (c.system.adapter, "directive_in_prompt" in c.system.settings) for c in cells
        }

    assert adapters("levels") == {
        "vanilla": ("starter-control", False),
        "prompted": ("starter-control", True),
        "bare": ("none", False),
        "sft": ("starter-sft", False),
        "graft": ("starter", False),
    }
    assert adapters("embed")["vanilla"] == ("starter-control", False)
    small = adapters("levels", model=SMALL_MODEL)
    assert list(small) == ["vanilla", "sft", "graft"] and small["vanilla"] == ("none", False)
    systems = run(tmp_path, config_of(), [], model=DEFAULT_MODEL).sections[-1]
    assert "an instruction-tuned control" in dict(systems.rows)["vanilla"]


def test_an_adapter_may_be_what_varies(tmp_path):
    folder = fake_round(tmp_path, 1, model=SMALL_MODEL)
    config = config_of(systems=["graft"], vary={"adapter": ["starter", "round-1"]})
    systems = [cell.system for cell in make_cells(config, home=tmp_path)]
    assert [(s.model, s.adapter) for s in systems] == [
        (SMALL_MODEL, "starter"),
        (SMALL_MODEL, str(folder)),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_reads_as_people_save_it(tmp_path, encoding):
    (tmp_path / "trial.toml").write_bytes(
        '\r\nSystems = ["vanilla", "graft"]\r\nlimit = 2\r\n'.encode(encoding)
    )
    assert read_experiment(str(tmp_path / "trial.toml")) == config_of()


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("limit = ", "", "not valid TOML"),
        ("limt = 3", "", "limt: there is no such key"),
        ("limit = 0", "", "limit: Input should be greater than 0"),
        ('name = "../up"', "", "needs a name"),
        ('measures = ["joy"]', "", "no measure 'joy'"),
        ('levels = ["L1-embed", "L1-include"]', "", "never pooled"),
        ('against = ["nobody"]', "", "not among the systems"),
        ("vary = {position = [0.5, 2.0]}", "", "between 0 and 1"),
        ("vary = {temperature = [0.5, -1]}", "", "temperature must be"),
        ("", "--adapter nowhere", "no adapter at"),
        ("", "--system more:seeds=3", "one --model and one seed"),
        ("", "--only nobody", "no system 'nobody'"),
        ("", "--only graft", "compares 2 to 50 systems, and this has 1"),
        ("", "--set heat=1", "no setting 'heat'"),
        ("", "--max-tokens 5", "without --judge"),
        ("", "--task gsm8k", "does nothing in this experiment"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, capsys, text, flags, message):
    (tmp_path / "a.toml").write_text(f'systems = ["vanilla", "graft"]\n{text}')
    home = tmp_path / "home"
    command = ["experiment", str(tmp_path / "a.toml"), "--home", str(home), "--model", SMALL_MODEL]
    assert main([*command, *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not home.exists()


def test_the_command_with_a_real_engine_a_chat_baseline_and_a_judge(
    tmp_path, monkeypatch, capsys, tiny_model, tiny_adapter
):
    def reply(body):
        judging = body["model"] == "judge"
        return scoring(body, share=1.0) if judging else "Well. [[ANCHOR]] Nothing."

    monkeypatch.setattr("graftlab.commands.checks.load_checks", lambda: CHECKS)
    monkeypatch.chdir(tmp_path)
    item = {"canvas": "{3}<literal>Bees dance.</literal>{3}", "fills": ["Yes.", " Often."]}
    write_lines(tmp_path / "items", ({"id": n, "prompt": f"{n}?", **item} for n in (1, 2)))
    with serving(reply) as server:
        command = (
            f"experiment embed --items items --home home --output out --model {tiny_model} "
            f"--adapter {tiny_adapter} --system $_big$:chat=big,endpoint={server.url} "
            f"--judge judge --endpoint {server.url}"
        )
        assert main(command.split()) == 0
    printed = capsys.readouterr().out
    assert main(command.split()) == 0  # the server is gone: nothing is asked twice
    assert capsys.readouterr().out == printed
    with (tmp_path / "out/embed.csv").open(encoding="utf-8-sig") as file:
        value = {(r["cell"], r["less"], r["measure"]): r["value"] for r in csv.DictReader(file)}
    assert float(value["$_big$", "", "Rubric, judge judge"]) == 100
    assert ("$_big$", "", "Span loss") not in value
    assert len({value[name, "", "Span loss"] for name in ("vanilla", "untagged", "graft")}) == 3
    assert r"\$\_big\$" in (tmp_path / "out/embed.tex").read_text()
    assert "| graft | untagged |" in (tmp_path / "out/embed.md").read_text()
    assert (tmp_path / "out/embed.png").read_bytes().startswith(b"\x89PNG")
