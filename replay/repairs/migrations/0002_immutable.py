"""The database itself refuses to change a dataset or a decision.

Rows can still be inserted, and deleted with their project. SQLite drops a table's triggers when a later migration
rebuilds it, so such a migration must call `protect` again.
"""

from typing import Any

from django.db import migrations

TABLES = ("repairs_dataset", "repairs_decision")
MESSAGE = "Repair datasets and decisions are immutable."


def protect(apps: Any, editor: Any) -> None:
    unprotect(apps, editor)
    if editor.connection.vendor == "postgresql":
        editor.execute(
            "CREATE FUNCTION repairs_refuse() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{MESSAGE}'; END $$"
        )
        for table in TABLES:
            editor.execute(
                f"CREATE TRIGGER {table}_update BEFORE UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION repairs_refuse()"
            )
        return
    refuse = f"BEGIN SELECT RAISE(ABORT, '{MESSAGE}'); END"
    for table in TABLES:
        editor.execute(f"CREATE TRIGGER {table}_update BEFORE UPDATE ON {table} {refuse}")
        # INSERT OR REPLACE changes a row without updating it.
        exists = f"EXISTS (SELECT 1 FROM {table} WHERE id = NEW.id)"
        editor.execute(f"CREATE TRIGGER {table}_replace BEFORE INSERT ON {table} WHEN {exists} {refuse}")


def unprotect(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute("DROP FUNCTION IF EXISTS repairs_refuse CASCADE")
        return
    for table in TABLES:
        for event in ("update", "replace"):
            editor.execute(f"DROP TRIGGER IF EXISTS {table}_{event}")


class Migration(migrations.Migration):
    dependencies = [("repairs", "0001_initial")]
    operations = [migrations.RunPython(protect, unprotect)]
