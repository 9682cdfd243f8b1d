"""Schema version 3: consent and completion codes, and a rater's name apart from their label."""

import re
from itertools import count

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("study", sa.Column("consent", sa.String(), nullable=False, server_default=""))
    op.add_column("study", sa.Column("completion_code", sa.String()))
    op.add_column("study", sa.Column("pairs_per_rater", sa.Integer()))
    op.add_column("rater", sa.Column("name", sa.String()))
    op.add_column("rater", sa.Column("participant", sa.String()))
    op.add_column("rater", sa.Column("consented_at", sa.DateTime(timezone=True)))
    op.add_column("rater", sa.Column("erased_at", sa.DateTime(timezone=True)))
    for table in ("study", "rater"):
        op.add_column(table, sa.Column("key", sa.String(), nullable=False, server_default=""))
        # Not random, so that two upgrades of one file agree.
        op.execute(f"UPDATE {table} SET key = CAST(id AS TEXT)")
    _give_pseudonyms(op.get_bind())


def _give_pseudonyms(database: sa.Connection) -> None:
    raters = database.execute(sa.text("SELECT id, study_id, label, kind FROM rater ORDER BY id"))
    everyone = raters.all()
    taken = {(rater.study_id, rater.label.casefold()) for rater in everyone}
    rename = sa.text("UPDATE rater SET label = :new, name = label WHERE id = :id")
    reword = sa.text("UPDATE event SET action = :new WHERE study_id = :study AND action = :old")
    for id_, study, old, kind in everyone:
        if kind != "person" or re.fullmatch(r"rater-[0-9]+", old):
            continue
        new = next(label for n in count(1) if (study, label := f"rater-{n}") not in taken)
        taken.add((study, new))
        database.execute(rename, {"new": new, "id": id_})
        for verb in ("Excluded", "Included", "Made a new link for", "Revoked the link for"):
            wording = {"study": study, "old": f"{verb} {old}", "new": f"{verb} {new}"}
            database.execute(reword, wording)
