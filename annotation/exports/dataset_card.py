"""A released dataset's card and citation."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from ...engine.common.plurals import plural
from ..formats import Prose, Section, format_sections
from ..storage.schema import Study
from .spooling import Spool

_CONTENTS = {
    "items": "A row for each item: its prompt, its canvas and its own fields.",
    "outputs": "A row for each output. `draw` tells apart a system's seeds.",
    "ratings": "A row for each rater and pair, with A and B as that rater saw them.",
    "judgements": "A row for each run of a judge model on an output. These are model-labelled.",
    "preferences": "The chosen and the rejected output of each decided pair, for training.",
}
_RATER_NOUNS = {"person": "human rater", "scripted": "scripted rater", "judge": "judge model"}
_READING = [
    "Leave out the rows where `excluded` is true to get the study's own results.",
    "Scores are raw. Those of output A begin with `a_`, and those of B with `b_`. Where outputs "
    "were rated one at a time, only A is filled in. INSTRUCTIONS.md explains each criterion.",
    "`sides_known` is false where the sides were not recorded, and there A and B mean nothing.",
    "Raters have pseudonyms. Their names, participant ids, comments and times of day are left "
    "out, as are practice pairs, attention checks and skips.",
    "In CSV files, text that a spreadsheet would run as a formula has an apostrophe before it.",
]


@dataclass(frozen=True)
class Credit:
    """`license` is an id such as cc-by-4.0."""

    authors: Sequence[str] = ()
    license: str = ""

    @property
    def names(self) -> Sequence[str]:
        return self.authors or ["Anonymous"]


def card(study: Study, tables: Spool, files: Sequence[str], methods: str, credit: Credit) -> str:
    """Markdown, under the metadata that the Hugging Face Hub reads."""
    kinds = _kinds_of_rater(tables)
    # The datasets library reads all of a folder's configurations in one format.
    alike = [name for name in files if Path(name).suffix == Path(files[0]).suffix]
    configs = [{"config_name": Path(name).stem, "data_files": name} for name in alike]
    metadata = {
        "pretty_name": study.name,
        **({"license": credit.license.lower()} if credit.license else {}),
        "tags": ["graftlab", *["human-feedback"] * ("person" in kinds)],
        "configs": configs,
    }
    raters = [plural(kinds[kind], noun) for kind, noun in _RATER_NOUNS.items() if kind in kinds]
    who = [f"The ratings come from {' and '.join(raters)}." if raters else "Nothing was rated."]
    if "scripted" in kinds:
        who.append(
            "Scripted raters are programs. Their rows have `scripted` as their `rater_kind`."
        )
    license = f"The licence is {credit.license}." if credit.license else "No licence is stated."
    terms = f"{license} Items and outputs from elsewhere keep the terms of their sources."
    parts = [
        f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---",
        f"# {study.name}",
        " ".join(["Text outputs and their ratings, from a study run with graftlab.", *who]),
        "## Files",
        "\n".join(f"- `{name}`: {_CONTENTS.get(Path(name).stem, '')}" for name in files),
        "## How it was made",
        format_sections([Prose("", [methods])], "markdown"),
        *_origins(tables),
        "## Reading the ratings",
        "\n".join(f"- {note}" for note in _READING),
        "## Licence and citation",
        format_sections([Prose("", [terms])], "markdown"),
        f"```bibtex\n{_bibtex(study, credit)}\n```",
    ]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def citation(study: Study, credit: Credit) -> str:
    """In the Citation File Format."""
    fields = {
        "cff-version": "1.2.0",
        "message": "If you use this dataset, please cite it.",
        "type": "dataset",
        "title": study.name,
        "authors": [{"name": name} for name in credit.names],
        "date-released": f"{study.unblinded_at:%Y-%m-%d}",
    }
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)


def _kinds_of_rater(tables: Spool) -> Counter[str]:
    """Of those who rated something that counts."""
    items = {number for number, item in tables["item"].items() if item["role"] == "study"}
    rated = (a for a in tables["assignment"].values() if a["state"] == "rated")
    ids = {row["rater_id"] for row in rated if row["item_id"] in items}
    ids |= {row["rater_id"] for row in tables["judgement"].values()}
    raters = (tables["rater"][number] for number in ids)
    return Counter(rater["kind"] for rater in raters if not rater["excluded"])


def _origins(tables: Spool) -> list[str]:
    """Items that say where they came from keep that credit."""
    items = (item["extra"] or {} for item in tables["item"].values() if item["role"] == "study")
    origins = Counter(str(fields["origin"]) for fields in items if fields.get("origin"))
    rows = [[origin, f"{count:,}"] for origin, count in origins.most_common(20)]
    return (
        [
            format_sections(
                [Section("Where the items came from", ["Origin", "Items"], rows)], "markdown"
            )
        ]
        if rows
        else []
    )


def _bibtex(study: Study, credit: Credit) -> str:
    def text(value: str) -> str:
        return re.sub(r"([&%$#_])", r"\\\1", re.sub(r"[\\{}`^~\n]", " ", value))

    fields = {
        "title": f"{{{text(study.name)}}}",
        "author": " and ".join(map(text, credit.names)),
        "year": f"{study.unblinded_at:%Y}",
        "note": "Dataset, collected with graftlab",
    }
    key = re.sub(r"\W", "", study.name, flags=re.ASCII) + fields["year"]
    return "\n".join([f"@misc{{{key},", *(f"  {k} = {{{v}}}," for k, v in fields.items()), "}"])
