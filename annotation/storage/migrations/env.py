"""Alembic's entry point. `upgrades.upgrade` hands it an open transaction."""

from alembic import context

from graftlab.annotation.storage.schema import Stored

connection = context.config.attributes["connection"]
# The metadata gives each key and index its name.
context.configure(connection=connection, target_metadata=Stored.metadata, transactional_ddl=True)
context.run_migrations()
