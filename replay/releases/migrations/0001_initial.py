import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from papayya.site.tables import CreateTables


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
        ("recovery", "0001_initial"),
    ]

    operations = [
        CreateTables(
            migrations.CreateModel(
                name="Release",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("created_by", models.CharField(max_length=200)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("ended_at", models.DateTimeField(blank=True, null=True)),
                    ("latest", models.BooleanField(default=False)),
                    ("include_superseded", models.BooleanField(default=False)),
                    ("reuse_recorded", models.BooleanField(default=False)),
                    (
                        "effects",
                        models.CharField(
                            choices=[("run", "run them"), ("defer", "leave them out")], default="run", max_length=5
                        ),
                    ),
                    ("versions", models.JSONField(default=list)),
                    ("released", models.PositiveIntegerField(default=0)),
                    ("skipped", models.JSONField(default=dict)),
                    ("notes", models.JSONField(default=list)),
                    (
                        "state",
                        models.CharField(
                            choices=[
                                ("running", "Running"),
                                ("paused", "Paused"),
                                ("cancelling", "Cancelling"),
                                ("cancelled", "Cancelled"),
                                ("finished", "Finished"),
                            ],
                            db_index=True,
                            default="running",
                            max_length=10,
                        ),
                    ),
                    ("pause_code", models.CharField(blank=True, max_length=20)),
                    ("pause_reason", models.TextField(blank=True)),
                    ("pauses", models.PositiveIntegerField(default=0)),
                    ("canary", models.PositiveIntegerField(default=0)),
                    ("min_recovered", models.FloatField(default=0.8)),
                    ("hold", models.BooleanField(default=False)),
                    ("rate", models.FloatField(blank=True, null=True)),
                    ("max_cost", models.BigIntegerField(blank=True, null=True)),
                    ("max_failures", models.PositiveIntegerField(default=20)),
                    ("gated", models.BooleanField(default=False)),
                    ("in_flight", models.IntegerField(default=0)),
                    ("frontier", models.BigIntegerField(default=0)),
                    ("next_slot", models.DateTimeField(blank=True, null=True)),
                    ("done", models.PositiveIntegerField(default=0)),
                    ("failed", models.PositiveIntegerField(default=0)),
                    ("failure_streak", models.PositiveIntegerField(default=0)),
                    ("cancelled", models.PositiveIntegerField(default=0)),
                    ("spent", models.BigIntegerField(default=0)),
                    (
                        "preview",
                        models.OneToOneField(
                            on_delete=django.db.models.deletion.RESTRICT, related_name="release", to="recovery.preview"
                        ),
                    ),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="releases", to="ledger.project"
                        ),
                    ),
                    (
                        "run",
                        models.OneToOneField(
                            on_delete=django.db.models.deletion.RESTRICT, related_name="release", to="ledger.run"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Member",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("symptom", models.JSONField(blank=True, null=True)),
                    ("before_triage", models.CharField(blank=True, max_length=12)),
                    ("before_outcome", models.CharField(max_length=8)),
                    ("before_cost", models.BigIntegerField(null=True)),
                    ("before_unpriced", models.PositiveIntegerField()),
                    (
                        "verdict",
                        models.CharField(
                            choices=[
                                ("recovered", "recovered"),
                                ("still_not_ok", "still not ok"),
                                ("newly_broken", "newly broken"),
                                ("still_ok", "still ok"),
                                ("needs_review", "needs review"),
                                ("pending", "pending"),
                                ("cancelled", "cancelled"),
                            ],
                            default="pending",
                            max_length=12,
                        ),
                    ),
                    ("reason", models.CharField(blank=True, max_length=255)),
                    ("after_outcome", models.CharField(blank=True, max_length=8)),
                    ("after_cost", models.BigIntegerField(null=True)),
                    ("after_unpriced", models.PositiveIntegerField(default=0)),
                    ("changes", models.TextField(blank=True)),
                    ("reused", models.PositiveIntegerField(default=0)),
                    ("saved", models.BigIntegerField(null=True)),
                    ("saved_unpriced", models.PositiveIntegerField(default=0)),
                    ("applied_at", models.DateTimeField(blank=True, null=True)),
                    (
                        "redrive",
                        models.OneToOneField(
                            on_delete=django.db.models.deletion.RESTRICT,
                            related_name="membership",
                            to="ledger.item",
                        ),
                    ),
                    (
                        "source",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.RESTRICT, related_name="releases", to="ledger.item"
                        ),
                    ),
                    (
                        "release",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="members",
                            to="releases.release",
                        ),
                    ),
                ],
                options={
                    "indexes": [
                        models.Index(fields=["release", "verdict", "applied_at"], name="member_verdict"),
                        models.Index(fields=["release", "source"], name="member_source"),
                    ],
                    "constraints": [
                        models.UniqueConstraint(
                            condition=models.Q(("verdict", "pending")),
                            fields=("source",),
                            name="one_live_release_a_source",
                        )
                    ],
                },
            ),
        )
    ]
