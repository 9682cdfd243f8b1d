"""Schema version 1."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _part_of(table: str, column: str, name: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{table}.id"], name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "saved_item",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("prompt", sa.String(), nullable=False),
        sa.Column("canvas", sa.String(), nullable=False),
        sa.Column("extra", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key", name="uq_saved_item_key"),
    )
    op.create_table(
        "study",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("purpose", sa.String(), nullable=False),
        sa.Column("raters_per_pair", sa.Integer(), nullable=False),
        sa.Column("item_count", sa.Integer(), nullable=False),
        sa.Column("instructions", sa.String(), nullable=False),
        sa.Column("open_link_hash", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("unblinded_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="uq_study_name"),
        sa.UniqueConstraint("open_link_hash", name="uq_study_open_link_hash"),
    )
    op.create_table(
        "event",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        _part_of("study", "study_id", "fk_event_study_id"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_event_study_id", "event", ["study_id"])
    op.create_table(
        "item",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("prompt", sa.String(), nullable=False),
        sa.Column("canvas", sa.String(), nullable=False),
        sa.Column("extra", sa.JSON(), nullable=True),
        sa.Column("seed", sa.Integer(), nullable=True),
        sa.Column("answer", sa.String(), nullable=True),
        sa.Column("explanation", sa.String(), nullable=False),
        _part_of("study", "study_id", "fk_item_study_id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("study_id", "role", "key", name="uq_item_study_id_role_key"),
    )
    op.create_table(
        "rater",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("token_hash", sa.String(), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("excluded", sa.Boolean(), nullable=False),
        sa.Column("excluded_at_unblinding", sa.Boolean(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=True),
        _part_of("study", "study_id", "fk_rater_study_id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("study_id", "label", name="uq_rater_study_id_label"),
        sa.UniqueConstraint("token_hash", name="uq_rater_token_hash"),
    )
    op.create_table(
        "system",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("code", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("recipe", sa.JSON(), nullable=True),
        sa.Column("provenance", sa.JSON(), nullable=True),
        _part_of("study", "study_id", "fk_system_study_id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("study_id", "code", name="uq_system_study_id_code"),
        sa.UniqueConstraint("study_id", "name", name="uq_system_study_id_name"),
    )
    op.create_table(
        "output",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("item_id", sa.Integer(), nullable=False),
        sa.Column("system_id", sa.Integer(), nullable=True),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("marks", sa.JSON(), nullable=True),
        sa.Column("self_naming", sa.String(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=True),
        sa.Column("segments", sa.JSON(), nullable=True),
        sa.Column("token_ids", sa.JSON(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=True),
        _part_of("item", "item_id", "fk_output_item_id"),
        _part_of("system", "system_id", "fk_output_system_id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("item_id", "system_id", name="uq_output_item_id_system_id"),
    )
    op.create_index("ix_output_system_id", "output", ["system_id"])
    op.create_table(
        "pair",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("item_id", sa.Integer(), nullable=False),
        sa.Column("first_id", sa.Integer(), nullable=False),
        sa.Column("second_id", sa.Integer(), nullable=False),
        sa.Column("matchup", sa.String(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("shuffle", sa.Integer(), nullable=False),
        _part_of("output", "first_id", "fk_pair_first_id"),
        _part_of("item", "item_id", "fk_pair_item_id"),
        _part_of("output", "second_id", "fk_pair_second_id"),
        _part_of("study", "study_id", "fk_pair_study_id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("first_id", "second_id", name="uq_pair_first_id_second_id"),
    )
    op.create_index("ix_pair_item_id", "pair", ["item_id"])
    op.create_index("ix_pair_queue", "pair", ["study_id", "wanted", "shuffle"])
    op.create_index("ix_pair_second_id", "pair", ["second_id"])
    op.create_table(
        "assignment",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("rater_id", sa.Integer(), nullable=False),
        sa.Column("item_id", sa.Integer(), nullable=False),
        sa.Column("pair_id", sa.Integer(), nullable=False),
        sa.Column("first_on_left", sa.Boolean(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("conflict", sa.JSON(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("draft", sa.JSON(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("touched_at", sa.DateTime(timezone=True), nullable=False),
        _part_of("item", "item_id", "fk_assignment_item_id"),
        _part_of("pair", "pair_id", "fk_assignment_pair_id"),
        _part_of("rater", "rater_id", "fk_assignment_rater_id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key", name="uq_assignment_key"),
        sa.UniqueConstraint("rater_id", "item_id", name="uq_assignment_rater_id_item_id"),
    )
    op.create_index("ix_assignment_item_id", "assignment", ["item_id"])
    op.create_index("ix_assignment_pair_id", "assignment", ["pair_id"])
    op.create_index("ix_assignment_state", "assignment", ["state", "touched_at"])
    op.create_table(
        "rating",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("choice", sa.String(), nullable=True),
        sa.Column("first_scores", sa.JSON(), nullable=True),
        sa.Column("second_scores", sa.JSON(), nullable=True),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("comment", sa.String(), nullable=False),
        sa.Column("seconds", sa.Float(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        _part_of("assignment", "assignment_id", "fk_rating_assignment_id"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("assignment_id", "revision", name="uq_rating_assignment_id_revision"),
    )
