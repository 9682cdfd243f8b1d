"""Schema version 4: designs, a study's own rubric, pass marks, and events with a kind."""

import sqlalchemy as sa
from alembic import op

# Alembic loads this file by its path, so a relative import would not resolve.
from graftlab.annotation.storage.events import read_old

revision = "4"
down_revision = "3"


def upgrade() -> None:
    _add("study", "rubric", sa.String(), "")
    _add("study", "design", sa.String(), "all-pairs")
    _add("study", "pairs_per_item", sa.Integer())
    _add("study", "meetings", sa.Integer())
    op.execute("UPDATE study SET meetings = 1")
    _add("study", "candidates", sa.Integer(), "1")
    _add("study", "practice_pass", sa.Integer(), "0")
    _add("study", "check_pass", sa.Integer(), "0")
    _add("study", "sampling", sa.JSON())
    _add("study", "screen_out_code", sa.String())
    _add("study", "archived_at", sa.DateTime(timezone=True))
    _add("study", "generation_stopped", sa.Boolean(), sa.false())
    _add("system", "seeds", sa.Integer(), "1")
    _add("item", "expected", sa.JSON())
    _add("output", "draw", sa.Integer(), "0")
    _add("pair", "extra_raters", sa.Integer(), "0")
    _add("pair", "dropped", sa.Boolean(), sa.false())
    _add("rater", "screened_out", sa.String(), "")
    _add("rater", "admitted_at", sa.DateTime(timezone=True))
    _add("assignment", "version", sa.Integer(), "0")
    _add("rating", "aspects", sa.JSON())
    _add("event", "kind", sa.String(), "other")
    _add("event", "subject", sa.String(), "")
    with op.batch_alter_table("output") as table:
        table.drop_constraint("uq_output_item_id_system_id", type_="unique")
        table.create_unique_constraint(
            "uq_output_item_id_system_id_draw", ["item_id", "system_id", "draw"]
        )
    with op.batch_alter_table("assignment") as table:
        table.alter_column("first_on_left", nullable=True)
        table.drop_constraint("uq_assignment_rater_id_item_id", type_="unique")
        table.create_unique_constraint(
            "uq_assignment_rater_id_item_id_pair_id", ["rater_id", "item_id", "pair_id"]
        )
    database = op.get_bind()
    fill_in = sa.text("UPDATE event SET kind = :kind, subject = :subject WHERE id = :id")
    for id_, action in database.execute(sa.text("SELECT id, action FROM event")).all():
        database.execute(fill_in, {**read_old(action), "id": id_})


def _add(
    table: str, name: str, kind: sa.types.TypeEngine, default: str | sa.False_ | None = None
) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))
