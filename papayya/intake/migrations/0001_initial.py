import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from papayya.site.tables import CreateTables


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
    ]

    operations = [
        CreateTables(
            migrations.CreateModel(
                name="TraceIntake",
                fields=[
                    (
                        "project",
                        models.OneToOneField(
                            on_delete=django.db.models.deletion.CASCADE,
                            primary_key=True,
                            serialize=False,
                            to="ledger.project",
                        ),
                    ),
                    ("rules", models.JSONField(default=dict)),
                    ("dropped_traces", models.PositiveBigIntegerField(default=0)),
                    ("rejected_spans", models.PositiveBigIntegerField(default=0)),
                    ("last_rejection", models.TextField(blank=True)),
                ],
                options={
                    "verbose_name": "OpenTelemetry",
                    "verbose_name_plural": "OpenTelemetry",
                },
            ),
            migrations.CreateModel(
                name="HeldSpans",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("trace", models.UUIDField()),
                    ("arrived_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                    ("relevant", models.BooleanField()),
                    ("rooted", models.BooleanField()),
                    ("steps", models.TextField()),
                    (
                        "project",
                        models.ForeignKey(
                            db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.project"
                        ),
                    ),
                ],
                options={
                    "indexes": [models.Index(fields=["project", "trace", "arrived_at"], name="held_trace")],
                },
            ),
        )
    ]
