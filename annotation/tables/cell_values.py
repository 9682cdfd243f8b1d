"""Read a table's cells as names, and as numbers with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Iterable

from ...engine.common.errors import InputError

LARGEST = 1e15

_NO_LABEL = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null"}
_NO_NUMBER = _NO_LABEL | {"none", "-", "--", "–", "—", "."}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.ASCII)
_SPREADSHEET_NUMBER = re.compile(r"\d{1,15}[.,]00?|\d([.,]\d+)?e\+\d\d", re.ASCII)
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


def plain(cell: str) -> str:
    """The cell without what cannot be seen or does not matter: spacing, letter case, width."""
    text = re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFKC", cell))
    return " ".join(text.replace("−", "-").split()).casefold()


def name_key(cell: str) -> str:
    """The same for every spelling of a name: `Ann.` is `ann`, and `12.0` and `1.2E+01` are `12`."""
    text = plain(cell)
    if _SPREADSHEET_NUMBER.fullmatch(text):
        return f"{float(text.replace(',', '.')):.15g}"
    return text.removesuffix(".") or text


def is_error(text: str) -> bool:
    """Whether a spreadsheet put this where a formula failed."""
    return re.fullmatch(r"#(div/0|value|ref|num|null|spill)!|#name\?", text) is not None


def is_missing(text: str, *, labels: bool) -> bool:
    return text in (_NO_LABEL if labels else _NO_NUMBER)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that this table surely uses before decimals."""
    sure = (text for text in texts if is_number(text) and not _COULD_BE_THOUSANDS.fullmatch(text))
    return {mark for text in sure for mark in ".," if mark in text}


def to_number(text: str, marks: set[str]) -> float:
    if is_error(text):
        raise InputError("is a spreadsheet's error. Correct it or leave it empty.")
    if not is_number(text):
        raise InputError(
            "is not a number. Correct it or leave it empty. If the scores are labels, "
            "pass --metric nominal."
        )
    if _COULD_BE_THOUSANDS.fullmatch(text) and (marks or {"."}) != {text[-4]}:
        raise InputError(
            f"could have decimals or thousands. Write it as {text[:-4]}{text[-3:]}, "
            f"or as {text}0 for decimals."
        )
    value = float(text.replace(",", "."))
    if abs(value) > LARGEST:
        raise InputError(f"is over the limit of {LARGEST:.0e}. Correct it, or rescale the scores.")
    return round(value, 15) + 0.0  # no -0.0, and nothing whose square vanishes
