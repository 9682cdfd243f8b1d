"""Schema version 4: an event has a kind and a subject, read once from its sentence."""

import sqlalchemy as sa
from alembic import op

# Alembic loads this file by its path, so a relative import would not resolve.
from graftlab.annotation.storage.events import read_old

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("event", sa.Column("kind", sa.String(), nullable=False, server_default="other"))
    op.add_column("event", sa.Column("subject", sa.String(), nullable=False, server_default=""))
    database = op.get_bind()
    fill_in = sa.text("UPDATE event SET kind = :kind, subject = :subject WHERE id = :id")
    for id_, action in database.execute(sa.text("SELECT id, action FROM event")).all():
        database.execute(fill_in, {**read_old(action), "id": id_})
