"""Schema version 2: judges' scores, and the sample that a pair belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("pair", sa.Column("sample", sa.String(), nullable=False, server_default="random"))
    op.drop_index("ix_pair_queue", "pair")
    op.create_index("ix_pair_queue", "pair", ["study_id", "sample", "wanted", "shuffle"])
    op.create_table(
        "judgement",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("rater_id", sa.Integer(), nullable=False),
        sa.Column("item_id", sa.Integer(), nullable=False, index=True),
        sa.Column("output_id", sa.Integer(), nullable=True, index=True),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("scores", sa.JSON(), nullable=True),
        sa.Column("missing", sa.String(), nullable=False),
        sa.Column("comment", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("rater_id", "item_id", "output_id", "run"),
        *(
            sa.ForeignKeyConstraint([f"{table}_id"], [f"{table}.id"], ondelete="CASCADE")
            for table in ("rater", "item", "output")
        ),
    )
