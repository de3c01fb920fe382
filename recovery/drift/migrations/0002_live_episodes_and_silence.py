import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("drift", "0001_initial"),
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="AgentWatch",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="ledger.agent",
                    ),
                ),
                ("state", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="baseline",
            name="relearning",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant", models.CharField(blank=True, max_length=255)),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("learned", "Learned"),
                            ("period", "Period"),
                            ("schedule", "Schedule"),
                            ("off", "Off"),
                        ],
                        default="learned",
                        max_length=10,
                    ),
                ),
                ("period_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("schedule", models.CharField(blank=True, max_length=100)),
                ("time_zone", models.CharField(blank=True, max_length=64)),
                ("grace_seconds", models.PositiveIntegerField(blank=True, null=True)),
                ("stated_at", models.DateTimeField(blank=True, null=True)),
                ("first_slot", models.IntegerField(default=0)),
                ("counts", models.JSONField(default=list)),
                ("last_item_at", models.DateTimeField(blank=True, null=True)),
                ("imported_at", models.DateTimeField(blank=True, null=True)),
                ("due_at", models.DateTimeField(blank=True, null=True)),
                ("resumed_at", models.DateTimeField(blank=True, null=True)),
                ("check_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="heartbeats",
                        to="ledger.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Silence",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("kind", models.CharField(choices=[("stopped", "Stopped"), ("fewer", "Fewer")], max_length=10)),
                ("since", models.DateTimeField()),
                ("seen", models.PositiveBigIntegerField(default=0)),
                ("expected", models.PositiveBigIntegerField(blank=True, null=True)),
                ("opened_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "heartbeat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="silences", to="drift.heartbeat"
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="heartbeat",
            constraint=models.UniqueConstraint(fields=("agent", "tenant"), name="one_heartbeat"),
        ),
        migrations.AddConstraint(
            model_name="silence",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)), fields=("heartbeat",), name="one_open_silence"
            ),
        ),
        migrations.AddField(
            model_name="cursor",
            name="finding",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
    ]
