import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SealedRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("claim_token", models.UUIDField(blank=True, editable=False, null=True)),
                ("claim_expires_at", models.DateTimeField(blank=True, editable=False, null=True)),
                ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("name", models.CharField(max_length=255)),
                (
                    "origin",
                    models.CharField(choices=[("uploaded", "uploaded"), ("sealed", "sealed here")], max_length=10),
                ),
                ("archive", models.FileField(max_length=255, upload_to="")),
                ("digest", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("created_by", models.CharField(max_length=200)),
                ("producer", models.CharField(max_length=255)),
                ("run_id", models.CharField(blank=True, max_length=255)),
                ("item_name", models.CharField(blank=True, max_length=255)),
                ("tenant", models.CharField(blank=True, max_length=255)),
                ("manifest_digest", models.CharField(blank=True, max_length=64)),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("intact", models.BooleanField()),
                ("known_manifest", models.CharField(blank=True, max_length=64)),
                ("policy", models.CharField(default="strict", max_length=20)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "queued"),
                            ("passed", "passed"),
                            ("failed", "failed"),
                            ("quarantined", "quarantined"),
                            ("unaudited", "unaudited"),
                        ],
                        default="queued",
                        max_length=12,
                    ),
                ),
                (
                    "boundary",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("input", "input"),
                            ("planning", "planning"),
                            ("execution", "execution"),
                            ("grounding", "grounding"),
                            ("verification", "verification"),
                            ("packaging", "packaging"),
                            ("replay", "replay"),
                        ],
                        max_length=12,
                    ),
                ),
                ("recovered", models.BooleanField(blank=True, null=True)),
                ("audited_at", models.DateTimeField(blank=True, null=True)),
                ("error", models.TextField(blank=True)),
                ("report_text", models.TextField(blank=True)),
                ("recovery_text", models.TextField(blank=True)),
                (
                    "item",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sealed_runs",
                        to="ledger.item",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sealed_runs",
                        to="ledger.project",
                    ),
                ),
                (
                    "recovers",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="corrections",
                        to="audits.sealedrun",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "run_id"], name="sealed_run_identity"),
                    models.Index(condition=models.Q(("state", "queued")), fields=["id"], name="sealed_run_queued"),
                ],
                "constraints": [models.UniqueConstraint(fields=("project", "digest"), name="one_sealed_run_a_digest")],
            },
        ),
    ]
