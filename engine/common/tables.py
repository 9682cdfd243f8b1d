"""Find the header and the rows of a CSV, TSV or xlsx table as people save it."""

import csv
import io
import logging
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .errors import InputError
from .textfiles import MAX_BYTES

HEADER_SEARCH_ROWS = 50

Row = tuple[int, list[str]]  # the row's number in the file, and its cells
RowSource = Callable[[], Iterator[Row]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """`rows` can be read once. Each has one cell for each column, exactly as it was saved."""

    header: list[str]
    rows: Iterator[Row]


def column_key(name: str) -> str:
    """A column's name without letter case, spaces or punctuation: `Item ID` is `itemid`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def text_table(path: Path, lines: Callable[[], Iterator[str]], keys: Collection[str]) -> Table:
    return _table(path, _text_rows(path, lines, set(keys)), set(keys))


def workbook_table(path: Path, data: bytes, keys: Collection[str]) -> Table:
    return _table(path, _sheet_rows(path, data, set(keys)), set(keys))


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that a spreadsheet itself keeps
    return "" if value is None else str(value)


def _table(path: Path, rows: RowSource, keys: set[str]) -> Table:
    """The table under the row that holds most of the `keys`.

    Title rows, empty rows, comment lines and repeats of the header are left out.
    """
    fit, (header_number, header) = _find_header(rows(), keys)
    if not fit[1]:
        raise InputError(f"{path} is empty. It needs a header row and rows under it.")
    header = [name.strip() for name in header]
    body = (row for row in rows() if row[0] > header_number)
    return Table(header, _tidy(path, header, body))


def _find_header(rows: Iterable[Row], keys: set[str]) -> tuple[tuple[int, int], Row]:
    """The first of the rows with the most known names and then the most columns, and that fit."""
    best: tuple[tuple[int, int], Row] = ((0, 0), (0, []))
    for row in islice(rows, HEADER_SEARCH_ROWS):
        cells = row[1]
        width = max((index for index, cell in enumerate(cells, 1) if cell.strip()), default=0)
        fit = (len(keys & set(map(column_key, cells))), width)
        # An item may be called "sample": a row with numbers must be wider to pass for the header.
        is_data = width <= best[0][1] and any(cell.strip()[:1].isdigit() for cell in cells)
        if fit > best[0] and not is_data and (fit[0] or not _is_comment(cells)):
            best = (fit, row)
    return best


def _tidy(path: Path, header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    width = len(header)
    for number, cells in rows:
        if not any(map(str.strip, cells)) or cells == ["```"]:  # as a chat model ends a table
            continue
        if len(cells) != width and _is_comment(cells):
            log.info("%s: took row %d for a comment.", path, number)
            continue
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, row {number}: it has {len(cells)} cells and the header has {width}. "
                "Name every column, and put quotes around a cell that holds the separator."
            )
        cells = cells[:width] + [""] * (width - len(cells))
        if not all(map(_is_name, cells, header)):
            yield number, cells


def _is_name(cell: str, name: str) -> bool:
    return cell.strip("\ufeff ").casefold() == name.casefold()


def _is_comment(cells: list[str]) -> bool:
    """`#1` and `#a` with cells beside them are ids."""
    return bool(cells) and re.match(r"#+ \D" if len(cells) > 1 else "#", cells[0]) is not None


def _text_rows(path: Path, lines: Callable[[], Iterator[str]], keys: set[str]) -> RowSource:
    csv.field_size_limit(MAX_BYTES)

    def parse(separator: str, *, strict: bool, padded: bool = False) -> Iterator[Row]:
        reader = csv.reader(lines(), delimiter=separator, strict=strict, skipinitialspace=padded)
        number = 1
        try:
            for cells in reader:
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, row {number}: a quote is not closed where it should be ({error}). "
                'Put the whole cell in quotes, and write a quote inside it as "".'
            ) from error

    headers = {mark: _find_header(parse(mark, strict=False), keys) for mark in ",;\t|"}
    separator = max(headers, key=lambda mark: headers[mark][0])
    header = headers[separator][1][1]
    if len(header) == 1 and headers[separator][0][0]:
        separator = "\x1f"  # in a list of prompts, a comma separates nothing
    padded = any(name.startswith(" ") for name in header[1:])
    return lambda: parse(separator, strict=True, padded=padded)


def _sheet_rows(path: Path, data: bytes, keys: set[str]) -> RowSource:
    sheets = _read_sheets(path, data)
    fits = {name: _find_header(rows, keys)[0] for name, rows in sheets.items()}
    chosen = max(fits, key=fits.__getitem__, default="")
    rivals = [name for name, fit in fits.items() if fit[0] == fits[chosen][0] and fit[1] > 1]
    if len(rivals) > 1:
        raise InputError(
            f"{path} has a table on several sheets ({', '.join(rivals)}). "
            "Put all the rows on one sheet, or hide the other sheets."
        )
    if len(sheets) > 1:
        log.info("%s: read the sheet %r only.", path, chosen)
    return lambda: iter(sheets.get(chosen, []))


def _read_sheets(path: Path, data: bytes) -> dict[str, list[Row]]:
    """The visible sheets, with each formula's stored result."""
    import openpyxl  # slow to import, and most tables are text

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
        with io.BytesIO(data) as file, warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs record too small a size
                    rows = enumerate(sheet.iter_rows(values_only=True), 1)
                    sheets[sheet.title] = [(n, cells) for n, row in rows if (cells := _filled(row))]
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV. "
            "If it is a zip archive, unzip it."
        ) from error
    return sheets


def _filled(row: tuple[object, ...]) -> list[str]:
    """Up to the last cell with a value. A stray format can leave empty cells far beyond it."""
    end = len(row)
    while end and row[end - 1] is None:
        end -= 1
    # Excel writes a carriage return in a cell so, and openpyxl leaves it.
    return [cell_text(value).replace("_x000D_", "\r") for value in row[:end]]
