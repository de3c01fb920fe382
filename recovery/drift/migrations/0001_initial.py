import uuid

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
                name="Cursor",
                fields=[
                    (
                        "project",
                        models.OneToOneField(
                            on_delete=django.db.models.deletion.CASCADE,
                            primary_key=True,
                            related_name="+",
                            serialize=False,
                            to="ledger.project",
                        ),
                    ),
                    ("sequence", models.BigIntegerField(default=0)),
                    ("revision", models.BigIntegerField(default=0)),
                    ("scanned_at", models.DateTimeField(blank=True, null=True)),
                ],
            ),
            migrations.CreateModel(
                name="Baseline",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("label", models.CharField(max_length=255)),
                    ("pooled", models.BooleanField(default=False)),
                    ("tenant", models.CharField(blank=True, max_length=255)),
                    ("armed", models.BooleanField(default=False)),
                    ("seen", models.BigIntegerField(default=0)),
                    ("size_floor", models.BigIntegerField(blank=True, null=True)),
                    ("size_ceiling", models.BigIntegerField(blank=True, null=True)),
                    ("count_floor", models.BigIntegerField(blank=True, null=True)),
                    ("watched_fields", models.PositiveIntegerField(default=0)),
                    ("unwatched", models.BigIntegerField(default=0)),
                    ("state", models.TextField()),
                    ("learned", models.TextField()),
                    (
                        "agent",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="baselines",
                            to="ledger.agent",
                        ),
                    ),
                ],
                options={
                    "constraints": [
                        models.UniqueConstraint(fields=("agent", "label", "pooled", "tenant"), name="one_baseline")
                    ],
                },
            ),
            migrations.CreateModel(
                name="Episode",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("label", models.CharField(max_length=255)),
                    ("number", models.PositiveIntegerField()),
                    (
                        "state",
                        models.CharField(
                            choices=[
                                ("open", "open"),
                                ("acknowledged", "acknowledged"),
                                ("closed", "closed"),
                                ("accepted", "accepted"),
                            ],
                            default="open",
                            max_length=12,
                        ),
                    ),
                    ("thresholds", models.JSONField(default=list)),
                    ("outside", models.JSONField(default=list)),
                    ("first_sequence", models.BigIntegerField()),
                    ("last_sequence", models.BigIntegerField(blank=True, null=True)),
                    ("tenants", models.JSONField(default=list)),
                    ("more_tenants", models.BooleanField(default=False)),
                    ("count", models.PositiveBigIntegerField(default=0)),
                    ("rate_before", models.FloatField(default=0)),
                    ("rate_after", models.FloatField(default=0)),
                    ("changes", models.JSONField(default=list)),
                    ("onset_at", models.DateTimeField()),
                    ("detected_at", models.DateTimeField()),
                    ("closed_at", models.DateTimeField(blank=True, null=True)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "agent",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="episodes",
                            to="ledger.agent",
                        ),
                    ),
                    (
                        "detected_item",
                        models.ForeignKey(
                            blank=True,
                            null=True,
                            on_delete=django.db.models.deletion.SET_NULL,
                            related_name="+",
                            to="ledger.item",
                        ),
                    ),
                    (
                        "first_item",
                        models.ForeignKey(
                            blank=True,
                            null=True,
                            on_delete=django.db.models.deletion.SET_NULL,
                            related_name="+",
                            to="ledger.item",
                        ),
                    ),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="episodes", to="ledger.project"
                        ),
                    ),
                ],
                options={
                    "constraints": [
                        models.UniqueConstraint(fields=("agent", "label", "number"), name="one_episode_a_number")
                    ],
                },
            ),
            migrations.CreateModel(
                name="Notice",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("version", models.CharField(blank=True, max_length=255)),
                    ("before", models.CharField(max_length=255)),
                    ("after", models.CharField(max_length=255)),
                    ("at", models.DateTimeField()),
                    (
                        "agent",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="model_notices",
                            to="ledger.agent",
                        ),
                    ),
                    (
                        "first_item",
                        models.ForeignKey(
                            blank=True,
                            null=True,
                            on_delete=django.db.models.deletion.SET_NULL,
                            related_name="+",
                            to="ledger.item",
                        ),
                    ),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="model_notices",
                            to="ledger.project",
                        ),
                    ),
                ],
                options={
                    "constraints": [
                        models.UniqueConstraint(fields=("agent", "version", "after"), name="one_notice_a_model")
                    ],
                },
            ),
            migrations.CreateModel(
                name="Watch",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("label", models.CharField(max_length=255)),
                    ("unwatched_steps", models.BigIntegerField(default=0)),
                    ("state", models.TextField()),
                    (
                        "agent",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="drift_watches",
                            to="ledger.agent",
                        ),
                    ),
                ],
                options={
                    "constraints": [models.UniqueConstraint(fields=("agent", "label"), name="one_watch_a_step")],
                },
            ),
        )
    ]
