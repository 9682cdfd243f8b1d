"""The flags that SFT and DPO share: ours, trl's spellings of them, and a YAML file of either."""

import argparse
import json
import os
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from graftlab.commands.options import add_engine, positive_int
from graftlab.engine.common.errors import InputError
from graftlab.engine.common.textfiles import read_text
from graftlab.train.trainers.settings import Settings

S = TypeVar("S", bound=Settings)

_TRL_NAMES = {
    "model-name-or-path": "model",
    "output-dir": "output",
    "num-train-epochs": "epochs",
    "per-device-train-batch-size": "batch-size",
    "lora-r": "rank",
    "beta": "dpo-beta",
    "torch-dtype": "dtype",
    "warmup-ratio": "warmup-steps",  # which takes a share too
    "evaluation-strategy": "eval-strategy",
}
# trl's switches, and what each stands for here when it is on.
_TRL_SWITCHES = {
    "use-peft": [],
    "load-in-4bit": ["--quantization=nf4"],
    "load-in-8bit": ["--quantization=int8"],
    "control": ["--control"],
    "judges": ["--judges"],
    "dry-run": ["--dry-run"],
}
SUFFIX_SHARE = ("suffix-share", float, "the share of masks drawn as the decoder meets them")


class TrainingParser(argparse.ArgumentParser):
    """Keeps the flags that it does not know for the trainer, whose parser would load torch."""

    def __init__(self, **options: Any) -> None:
        epilog = (
            "Every other flag goes to trl's trainer, such as --gradient_accumulation_steps 4, "
            "--lr_scheduler_type cosine or --report_to tensorboard."
        )
        super().__init__(**options, epilog=epilog, allow_abbrev=False)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        flags = list(_respelt(args))
        config = argparse.ArgumentParser(self.prog, add_help=False, allow_abbrev=False)
        config.add_argument("--config", type=Path)
        if path := config.parse_known_args(flags)[0].config:
            try:
                flags = [*_respelt(_read_config(path)), *flags]  # the last one given counts
            except InputError as error:
                self.exit(2, f"graftlab: {error}\n")
        # argparse would take the value of a flag that it does not know for a positional argument.
        own, others = list[str](), list[str]()
        current = own
        for flag in flags:
            if flag.startswith("--") or flag == "-h":
                current = own if flag.partition("=")[0] in self._option_string_actions else others
            current.append(flag)
        arguments, unknown = super().parse_known_args(own, namespace)
        arguments.trainer_flags = (*unknown, *others)
        return arguments, []


def add_settings(
    parser: argparse.ArgumentParser, defaults: type[Settings], *own: tuple[str, Any, str]
) -> None:
    """A flag that is not given is None, so that `read_settings` can tell."""
    add_engine(parser)
    for flag, kind, meaning in (
        ("max-steps", positive_int, "train this many steps, not --epochs"),
        ("epochs", float, "passes over the data"),
        ("batch-size", positive_int, "examples in a step, in each process; split to fit memory"),
        ("learning-rate", float, "the peak learning rate"),
        ("rank", positive_int, "a new LoRA's rank"),
        ("lora-alpha", float, "a new LoRA's alpha (twice the rank)"),
        ("lora-dropout", float, "a new LoRA's dropout"),
        *own,
        ("seed", int, "seeds the order and the masks"),
    ):
        default = getattr(defaults, flag.replace("-", "_"))
        shown = "" if default is None else f" ({default})"
        parser.add_argument(f"--{flag}", type=kind, help=meaning + shown)
    parser.add_argument(
        "--lora-target-modules",
        nargs="+",
        metavar="NAME",
        help="a new LoRA's layers (every attention and feed-forward projection)",
    )
    add_run_flags(parser)


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save-steps", type=positive_int, default=50, help="steps between checkpoints (50)"
    )
    parser.add_argument("--config", metavar="FILE", help="a YAML file of flags, as trl takes it")


def add_check_items(parser: argparse.ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--check-items",
        type=lambda text: 0 if text == "0" else positive_int(text),
        default=default,
        metavar="N",
        help="new prompts to answer afterwards, to see what changed; 0 for none (%(default)s)",
    )


def read_settings(kind: type[S], arguments: argparse.Namespace, **defaults: Any) -> S:
    given = {field.name: getattr(arguments, field.name, None) for field in fields(kind)}
    return kind(**defaults | {name: value for name, value in given.items() if value is not None})


def true_or_false(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is not true or false")
    return text.lower() == "true"


def _respelt(flags: list[str]) -> Iterator[str]:
    rest = list(flags)
    while rest:
        flag = rest.pop(0)
        name, equals, value = flag.removeprefix("--").partition("=")
        name = name.replace("_", "-")
        if not flag.startswith("--"):
            yield flag
        elif name in _TRL_SWITCHES and value.lower() in ("", "true", "false"):
            if not equals and rest and rest[0].lower() in ("true", "false"):
                value = rest.pop(0)
            yield from _TRL_SWITCHES[name] if value.lower() != "false" else ()
        else:
            yield f"--{_TRL_NAMES.get(name, name)}{equals}{value}"


def _read_config(path: Path) -> list[str]:
    import yaml

    try:
        config = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(config, dict) or not isinstance(config.get("env", {}), dict):
        raise InputError(f"{path} must hold one `name: value` on each line, as trl's configs do.")
    os.environ.update({str(name): str(value) for name, value in config.pop("env", {}).items()})
    flags = []
    for key, value in config.items():
        name = f"--{str(key).strip().lower()}"
        if isinstance(value, list):
            flags += [name, *map(str, value)] if value else []
        elif name.endswith("strategy"):
            flags.append(f"{name}={value or 'no'}")  # YAML reads a bare `no` as false
        elif value is not None:
            flags.append(f"{name}={json.dumps(value) if isinstance(value, dict) else value}")
    return flags
