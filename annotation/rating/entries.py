"""What a rater's page sends: the form as it stands, by the sides that the rater sees."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ..study.answers import storable

MAX_COMMENT = 5_000
MAX_QUESTIONS = 40

Side = Literal["A", "B", "tie", "both_bad"]
_Key = Annotated[str, Field(max_length=20)]
_Scores = Annotated[dict[_Key, int], Field(max_length=MAX_QUESTIONS)]


class RatingForm(BaseModel):
    """`version` is that of the server's copy on which this one builds.

    A caller that sends none is ordered by `revision` alone, the rating that it began from.
    """

    model_config = ConfigDict(strict=True, extra="forbid")

    key: Annotated[str, Field(max_length=64), AfterValidator(storable)]
    version: int | None = Field(default=None, exclude=True)
    revision: int = 0
    conflict: _Scores = {}
    scores: dict[Literal["A", "B"], _Scores] = {}
    aspects: Annotated[dict[_Key, Side], Field(max_length=MAX_QUESTIONS)] = {}
    choice: Side | None = None
    flagged: bool = False
    comment: Annotated[str, Field(max_length=MAX_COMMENT), AfterValidator(storable)] = ""
    seconds: float = Field(default=0.0, ge=0, allow_inf_nan=False)


def answers_in(entry: dict[str, Any]) -> dict[str, Any]:
    """What was entered, in a form that can be compared. Parts may be missing from `entry`."""
    return {
        "conflict": entry.get("conflict") or {},
        "scores": {side: given for side, given in entry.get("scores", {}).items() if given},
        "aspects": entry.get("aspects") or {},
        "choice": entry.get("choice"),
        "flagged": entry.get("flagged", False),
        "comment": entry.get("comment", ""),
    }
