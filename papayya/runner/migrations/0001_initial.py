"""The queue moves from the item rows to a table of its own. An item that was running is queued again."""

import uuid

import django.db.models.deletion
from django.db import migrations, models

from papayya.site.tables import CreateTables

_UNFINISHED = "sequence IS NULL AND state IN ('queued', 'running') AND origin IN ('run', 'release')"
_MOVE = (
    f"""INSERT INTO runner_job (item_id, version_id, run_id, priority, held, not_before, attempts)
    SELECT id, version_id, run_id, CASE origin WHEN 'run' THEN 0 ELSE 1 END, held, not_before, attempts
    FROM ledger_item WHERE {_UNFINISHED}""",
    f"UPDATE ledger_item SET state = 'queued' WHERE {_UNFINISHED} AND state = 'running'",
)


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
    ]

    operations = [
        CreateTables(
            migrations.CreateModel(
                name="WorkerLease",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("token", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("expires_at", models.DateTimeField()),
                    ("capacity", models.PositiveIntegerField(null=True)),
                    ("slots", models.PositiveIntegerField(default=0)),
                    (
                        "version",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="leases", to="ledger.agentversion"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Job",
                fields=[
                    (
                        "item",
                        models.OneToOneField(
                            db_constraint=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            primary_key=True,
                            related_name="job",
                            serialize=False,
                            to="ledger.item",
                        ),
                    ),
                    ("priority", models.SmallIntegerField(choices=[(0, "Run"), (1, "Redrive")])),
                    ("held", models.BooleanField(default=False)),
                    ("not_before", models.DateTimeField(blank=True, null=True)),
                    ("lease", models.UUIDField(blank=True, null=True)),
                    ("attempts", models.SmallIntegerField(default=0)),
                    (
                        "run",
                        models.ForeignKey(
                            db_constraint=False,
                            db_index=False,
                            on_delete=django.db.models.deletion.DO_NOTHING,
                            related_name="jobs",
                            to="ledger.run",
                        ),
                    ),
                    (
                        "version",
                        models.ForeignKey(
                            db_constraint=False,
                            db_index=False,
                            on_delete=django.db.models.deletion.DO_NOTHING,
                            related_name="+",
                            to="ledger.agentversion",
                        ),
                    ),
                ],
                options={
                    "indexes": [
                        models.Index(
                            condition=models.Q(("held", False), ("lease", None)),
                            fields=["version", "priority", "not_before", "item"],
                            name="job_waiting",
                        ),
                        models.Index(
                            condition=models.Q(("lease__isnull", False)), fields=["lease", "item"], name="job_claimed"
                        ),
                        models.Index(fields=["run", "item"], name="job_run"),
                    ],
                },
            ),
        ),
        migrations.RunSQL(_MOVE, migrations.RunSQL.noop),
    ]
