"""The database's tables. A change here needs a migration: see CONTRIBUTING.md."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, Index, MetaData, String, Table, UniqueConstraint
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

from ..records import Choice, Design, Failure, RaterKind, Sample, StudyKind
from .events import EventKind

Purpose = Literal["evaluate", "collect"]
Role = Literal["study", "practice", "check"]
State = Literal["open", "rated", "skipped", "lapsed"]

# SQLite can only alter a constraint that has a name.
_NAMES = {
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
}


def now() -> datetime:
    return datetime.now(UTC)


def new_key() -> str:
    return secrets.token_hex(12)


def _json() -> Any:
    return Field(default=None, sa_type=JSON(none_as_null=True))


def _part_of(table: str, **options: Any) -> Any:
    return Field(foreign_key=f"{table}.id", ondelete="CASCADE", **options)


class Stored(SQLModel, registry=registry(metadata=MetaData(naming_convention=_NAMES))):
    """The base of every table."""

    __table__: ClassVar[Table]

    id: int = Field(default=None, primary_key=True)


class Study(Stored, table=True):
    """`key` is the same in a backup of it, and another in an import.

    `rubric` is JSON, or empty for the wording that studies had up to schema 3. `meetings` is how
    often a rater may meet one item, and None for no limit. A pass mark counts right answers.
    """

    name: str = Field(unique=True)
    kind: StudyKind = Field(sa_type=String)
    purpose: Purpose = Field(sa_type=String)
    raters_per_pair: int
    item_count: int
    instructions: str = ""
    open_link_hash: str | None = Field(default=None, unique=True)
    created_at: datetime = Field(default_factory=now)
    closed_at: datetime | None = None
    unblinded_at: datetime | None = None
    key: str = Field(default_factory=new_key)
    consent: str = ""
    completion_code: str | None = None
    pairs_per_rater: int | None = None
    rubric: str = ""
    design: Design = Field(default="all-pairs", sa_type=String)
    pairs_per_item: int | None = None  # in the sampled design
    meetings: int | None = None
    candidates: int = 1  # the answers of each of two systems, of which the least alike are kept
    practice_pass: int = 0
    check_pass: int = 0
    sampling: dict[str, Any] | None = _json()  # how its items were drawn from more
    screen_out_code: str | None = None
    archived_at: datetime | None = None
    generation_stopped: bool = False


class System(Stored, table=True):
    """Codes are dealt at random and ids follow them. `position` is the experimenter's order."""

    __table_args__ = (UniqueConstraint("study_id", "name"), UniqueConstraint("study_id", "code"))

    study_id: int = _part_of("study")
    code: str
    name: str
    position: int
    recipe: dict[str, Any] | None = _json()  # None where the outputs were made elsewhere
    provenance: dict[str, Any] | None = _json()
    seeds: int = 1  # its outputs for each item


class StudyItem(Stored, table=True):
    """`answer`, `explanation` and `expected` belong to practice pairs and attention checks.

    `expected` holds any scores that are known, for "first" and "second".
    """

    __tablename__ = "item"
    __table_args__ = (UniqueConstraint("study_id", "role", "key"),)

    study_id: int = _part_of("study")
    role: Role = Field(default="study", sa_type=String)
    key: str
    prompt: str
    canvas: str
    extra: dict[str, Any] | None = _json()
    seed: int | None = None
    answer: Choice | None = Field(default=None, sa_type=String)
    explanation: str = ""
    expected: dict[str, dict[str, int]] | None = _json()


class Output(Stored, table=True):
    """`marks` holds each anchor's offset in `text`, or None where that is not known."""

    __table_args__ = (UniqueConstraint("item_id", "system_id", "draw"),)

    item_id: int = _part_of("item")
    system_id: int | None = _part_of("system", default=None, index=True)
    text: str
    marks: list[int] | None = _json()
    self_naming: str = ""
    seed: int | None = None
    segments: list[dict[str, Any]] | None = _json()
    token_ids: list[int] | None = _json()
    details: dict[str, Any] | None = _json()
    draw: int = 0  # which of its system's seeds


class Pair(Stored, table=True):
    """`wanted` counts the raters it still needs. `matchup` joins its systems' codes.

    In the single design it holds one output, as both first and second. `extra_raters` come from
    adjudication. A dropped pair is never rated: it was held, or its outputs are too alike.
    """

    __table_args__ = (
        UniqueConstraint("first_id", "second_id"),
        Index("ix_pair_queue", "study_id", "sample", "wanted", "shuffle"),
    )

    study_id: int = _part_of("study")
    item_id: int = _part_of("item", index=True)
    first_id: int = _part_of("output")
    second_id: int = _part_of("output", index=True)
    matchup: str = ""
    held: bool = False
    wanted: int = 0
    shuffle: int = 0
    sample: Sample = Field(default="random", sa_type=String)
    extra_raters: int = 0
    dropped: bool = False


class Rater(Stored, table=True):
    """A person's `label` is a pseudonym. Only `name` and `participant` say who they are.

    `token_hash` is None once the link is revoked. `details` can describe a judge model. `key`
    tells apart two raters whom two copies of a database gave one label.
    """

    __table_args__ = (UniqueConstraint("study_id", "label"),)

    study_id: int = _part_of("study")
    label: str
    kind: RaterKind = Field(default="person", sa_type=String)
    token_hash: str | None = Field(default=None, unique=True)
    started_at: datetime | None = None
    excluded: bool = False
    excluded_at_unblinding: bool | None = None
    details: dict[str, Any] | None = _json()
    key: str = Field(default_factory=new_key)
    name: str | None = None
    participant: str | None = None
    consented_at: datetime | None = None
    erased_at: datetime | None = None
    screened_out: Failure = Field(default="", sa_type=String)
    admitted_at: datetime | None = None

    @property
    def stopped(self) -> bool:
        """Whether they missed a pass mark, and have not been included again since."""
        return bool(self.screened_out) and self.excluded

    @property
    def known_as(self) -> str:
        return self.name or self.participant or self.label


class Assignment(Stored, table=True):
    """A pair given to a rater. `revision` is that of its current rating, or 0.

    The browser knows it only by `key`, which is random. `version` counts every change that the
    rater has made, drafts too. An imported rating's sides may be unknown.
    """

    __table_args__ = (
        UniqueConstraint("rater_id", "item_id", "pair_id"),
        Index("ix_assignment_state", "state", "touched_at"),
    )

    key: str = Field(default_factory=new_key, unique=True)
    rater_id: int = _part_of("rater")
    item_id: int = _part_of("item", index=True)
    pair_id: int = _part_of("pair", index=True)
    first_on_left: bool | None
    state: State = Field(default="open", sa_type=String)
    conflict: dict[str, int] | None = _json()
    revision: int = 0
    draft: dict[str, Any] | None = _json()
    created_at: datetime = Field(default_factory=now)
    touched_at: datetime = Field(default_factory=now)
    version: int = 0


class Rating(Stored, table=True):
    """One saved version of a rating, or a skip with its flag and comment. Never changed."""

    __table_args__ = (UniqueConstraint("assignment_id", "revision"),)

    assignment_id: int = _part_of("assignment")
    revision: int
    choice: Choice | None = Field(default=None, sa_type=String)
    first_scores: dict[str, int] | None = _json()
    second_scores: dict[str, int] | None = _json()
    flagged: bool = False
    comment: str = ""
    seconds: float = 0.0
    created_at: datetime = Field(default_factory=now)
    aspects: dict[str, Choice] | None = _json()


class Judgement(Stored, table=True):
    """One run of a judge on one output or, with no output, on the item's ConflictScore.

    It has either `scores` or the reason that they are `missing`.
    """

    __table_args__ = (UniqueConstraint("rater_id", "item_id", "output_id", "run"),)

    rater_id: int = _part_of("rater")
    item_id: int = _part_of("item", index=True)
    output_id: int | None = _part_of("output", default=None, index=True)
    run: int
    scores: dict[str, Any] | None = _json()
    missing: str = ""
    comment: str = ""
    created_at: datetime = Field(default_factory=now)


class Event(Stored, table=True):
    """What the experimenter did to a study, and when. `action` says it in words."""

    study_id: int = _part_of("study", index=True)
    action: str
    created_at: datetime = Field(default_factory=now)
    kind: EventKind = Field(sa_type=String)
    subject: str = ""


class SavedItem(Stored, table=True):
    """A comparison kept for a later study. Its outputs are not kept."""

    __tablename__ = "saved_item"

    key: str = Field(unique=True)
    prompt: str
    canvas: str
    extra: dict[str, Any] | None = _json()
