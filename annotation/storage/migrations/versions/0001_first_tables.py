"""Schema version 1."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _part_of(table: str, column: str, nullable: bool = False, index: bool = False) -> sa.Column:
    key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(column, sa.Integer(), key, nullable=nullable, index=index)


def upgrade() -> None:
    op.create_table(
        "saved_item",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("key", sa.String(), nullable=False, unique=True),
        sa.Column("prompt", sa.String(), nullable=False),
        sa.Column("canvas", sa.String(), nullable=False),
        sa.Column("extra", sa.JSON(), nullable=True),
    )
    op.create_table(
        "study",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("name", sa.String(), nullable=False, unique=True),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("purpose", sa.String(), nullable=False),
        sa.Column("raters_per_pair", sa.Integer(), nullable=False),
        sa.Column("item_count", sa.Integer(), nullable=False),
        sa.Column("instructions", sa.String(), nullable=False),
        sa.Column("open_link_hash", sa.String(), nullable=True, unique=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("unblinded_at", sa.DateTime(timezone=True), nullable=True),
    )
    op.create_table(
        "event",
        sa.Column("id", sa.Integer(), primary_key=True),
        _part_of("study", "study_id", index=True),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "item",
        sa.Column("id", sa.Integer(), primary_key=True),
        _part_of("study", "study_id"),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("prompt", sa.String(), nullable=False),
        sa.Column("canvas", sa.String(), nullable=False),
        sa.Column("extra", sa.JSON(), nullable=True),
        sa.Column("seed", sa.Integer(), nullable=True),
        sa.Column("answer", sa.String(), nullable=True),
        sa.Column("explanation", sa.String(), nullable=False),
        sa.UniqueConstraint("study_id", "role", "key"),
    )
    op.create_table(
        "rater",
        sa.Column("id", sa.Integer(), primary_key=True),
        _part_of("study", "study_id"),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("token_hash", sa.String(), nullable=True, unique=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("excluded", sa.Boolean(), nullable=False),
        sa.Column("excluded_at_unblinding", sa.Boolean(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=True),
        sa.UniqueConstraint("study_id", "label"),
    )
    op.create_table(
        "system",
        sa.Column("id", sa.Integer(), primary_key=True),
        _part_of("study", "study_id"),
        sa.Column("code", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("recipe", sa.JSON(), nullable=True),
        sa.Column("provenance", sa.JSON(), nullable=True),
        sa.UniqueConstraint("study_id", "code"),
        sa.UniqueConstraint("study_id", "name"),
    )
    op.create_table(
        "output",
        sa.Column("id", sa.Integer(), primary_key=True),
        _part_of("item", "item_id"),
        _part_of("system", "system_id", nullable=True, index=True),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("marks", sa.JSON(), nullable=True),
        sa.Column("self_naming", sa.String(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=True),
        sa.Column("segments", sa.JSON(), nullable=True),
        sa.Column("token_ids", sa.JSON(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=True),
        sa.UniqueConstraint("item_id", "system_id"),
    )
    op.create_table(
        "pair",
        sa.Column("id", sa.Integer(), primary_key=True),
        _part_of("study", "study_id"),
        _part_of("item", "item_id", index=True),
        _part_of("output", "first_id"),
        _part_of("output", "second_id", index=True),
        sa.Column("matchup", sa.String(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("shuffle", sa.Integer(), nullable=False),
        sa.UniqueConstraint("first_id", "second_id"),
    )
    op.create_index("ix_pair_queue", "pair", ["study_id", "wanted", "shuffle"])
    op.create_table(
        "assignment",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("key", sa.String(), nullable=False, unique=True),
        _part_of("rater", "rater_id"),
        _part_of("item", "item_id", index=True),
        _part_of("pair", "pair_id", index=True),
        sa.Column("first_on_left", sa.Boolean(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("conflict", sa.JSON(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("draft", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("touched_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("rater_id", "item_id"),
    )
    op.create_index("ix_assignment_state", "assignment", ["state", "touched_at"])
    op.create_table(
        "rating",
        sa.Column("id", sa.Integer(), primary_key=True),
        _part_of("assignment", "assignment_id"),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("choice", sa.String(), nullable=True),
        sa.Column("first_scores", sa.JSON(), nullable=True),
        sa.Column("second_scores", sa.JSON(), nullable=True),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("comment", sa.String(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("assignment_id", "revision"),
    )
