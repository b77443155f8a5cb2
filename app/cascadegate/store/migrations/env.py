from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="cascade_version")
context.run_migrations()
