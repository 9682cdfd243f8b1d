import json
import subprocess
import sys

import pytest

from graftlab.cli import main

CANVAS = "{3}<literal>蜂, [MASK]</literal>{2}<style>tender</style>{2}"


def test_prints_one_answer_as_text_or_json(tiny_model, tiny_adapter, capsys):
    command = ["generate", "--prompt", "Why?", "--canvas", CANVAS, "--model", str(tiny_model)]
    command += ["--adapter", str(tiny_adapter), "--decoder", "cfg", "--set", "top-p=0.9"]
    assert main([*command, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert [s["kind"] for s in record["segments"]] == ["generated", "anchor"] * 2 + ["generated"]
    assert (record["steps"], record["forwards"]) == (7, 14)
    assert "蜂, [MASK]" in record["text"]
    assert main(command) == 0
    assert capsys.readouterr().out == record["text"] + "\n"


def test_items_come_out_in_the_file_s_order(tiny_model, tmp_path, capsys):
    sizes = [9, 2, 7, 1, 5]
    rows = [{"id": f"i{n}", "prompt": "Why?", "canvas": f"{{{n}}}"} for n in sizes]
    (tmp_path / "items").write_text("\n".join(map(json.dumps, rows)))
    command = ["generate", "--items", str(tmp_path / "items"), "--model", str(tiny_model)]
    assert main([*command, "--decoder", "plain"]) == 0
    records = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(r["id"], r["steps"]) for r in records] == [(f"i{n}", n) for n in sizes]

    (tmp_path / "items").write_text(
        json.dumps([*rows, {**rows[0], "id": "big", "canvas": "{2000}"}])
    )
    assert main(command) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "Item big: A gap of 2000" in printed.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--prompt", "", "--canvas", "{3}"], "prompt is empty"),
        (["--prompt", "Why?", "--canvas", "{3}<literal>x"], "  {3}<literal>x\n     ^"),
        (["--prompt", "Why?"], "Give both"),
        (["--items", "absent.jsonl"], "Cannot read absent.jsonl"),
        (["--prompt", "Why?", "--canvas", "{3}", "--set", "heat=1"], "no setting 'heat'"),
        (["--prompt", "Why?", "--canvas", "{3}", "--adapter", "absent"], "no adapter at absent"),
        (["--prompt", "Why?", "--canvas", "{3}", "--model", "./no/such/dir"], "is not a folder"),
    ],
)
def test_bad_input_gets_a_plain_message(flags, words, capsys):
    assert main(["generate", *flags]) == 2
    assert words in capsys.readouterr().err


def test_help_loads_no_torch():
    code = "import sys, graftlab.cli as cli; cli.build_parser(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
