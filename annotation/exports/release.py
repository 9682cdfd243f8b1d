"""Write a finished study as a dataset to publish. It holds nothing that tells who rated."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ...engine.common.errors import InputError
from ...engine.common.textfiles import write_text
from ..reporting.methods import study_methods
from ..storage.rows import RowValues
from ..storage.schema import Study
from ..storage.store import Store
from ..study.lifecycle import find_study
from .dataset_card import Credit, card, citation
from .exporting import staged
from .rater_instructions import instructions
from .sheets import Sheet, sheets_of
from .spooling import Spool, empty_spool, read_study
from .table_files import ExportFormat, write_rows

# A comment can name its writer, and a platform's records match a time to a worker.
_PERSONAL = ("comment", "rated_at")
_SHORTEST_SECRET = 3  # A participant id such as "7" is also a word of the instructions.


def export_release(
    store: Store,
    name: str | None,
    folder: Path,
    format: ExportFormat,
    extras: Callable[[Path], object] | None = None,
    credit: Credit | None = None,
) -> Study:
    """The folder appears whole or not at all, with any files that `extras` writes into it."""
    with empty_spool() as tables:
        with store.read() as session:
            study = find_study(session, name)
            if not study.unblinded_at:
                raise InputError(
                    f"{study.name} is still blind, and a release names its systems. Run "
                    "`graftlab study close` and `graftlab study unblind` first."
                )
            read_study(session, study, tables)
        with staged(folder) as staging:
            sheets = {"items": _items(tables), "outputs": _outputs(tables), **sheets_of(tables)}
            for stem, sheet in sheets.items():
                columns = [c for c in sheet.columns if stem == "items" or c not in _PERSONAL]
                if not write_rows(path := staging / f"{stem}.{format}", columns, sheet.rows):
                    path.unlink()  # The datasets library cannot load an empty file.
            if extras:
                extras(staging)
            methods, credit = study_methods(store.home, study.name), credit or Credit()
            files = sorted(path.name for path in staging.iterdir())
            write_text(staging / "README.md", card(study, tables, files, methods, credit))
            write_text(staging / "CITATION.cff", citation(study, credit))
            told = _without_secrets(instructions(study, tables), tables)
            write_text(staging / "INSTRUCTIONS.md", told)
    return study


def _items(tables: Spool) -> Sheet:
    def rows() -> Iterator[RowValues]:
        for item in tables["item"].values():
            if item["role"] == "study":
                own = {"item": item["key"], "prompt": item["prompt"], "canvas": item["canvas"]}
                yield own | {k: v for k, v in (item["extra"] or {}).items() if k not in own}

    return Sheet(list({column: None for row in rows() for column in row}), rows())


def _outputs(tables: Spool) -> Sheet:
    names = {number: system["name"] for number, system in tables["system"].items()}
    rows = (
        output | {"item": tables["item"][output["item_id"]]["key"], "system": names[system]}
        for output in tables["output"].values()
        if (system := output["system_id"])
    )
    return Sheet(["item", "system", "draw", "text"], rows)


def _without_secrets(text: str, tables: Spool) -> str:
    """An experimenter may have put a code, a link or a rater's name into their instructions."""
    secrets = [tables["study"][1][code] for code in ("completion_code", "screen_out_code")]
    for rater in tables["rater"].values():
        secrets += [
            n for n in (rater["name"], rater["participant"]) if len(n or "") >= _SHORTEST_SECRET
        ]
    words = [rf"(?<!\w){re.escape(s)}(?!\w)" for s in sorted(filter(None, secrets), key=len)[::-1]]
    return re.sub("|".join([r"\S*/rate\S*#\S+", *words]), "[removed]", text)
