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
                name="Incident",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("step", models.CharField(blank=True, max_length=255)),
                    ("episode", models.UUIDField(blank=True, null=True)),
                    ("has_snapshot", models.BooleanField(default=True)),
                    ("since", models.DateTimeField(blank=True, null=True)),
                    ("until", models.DateTimeField(blank=True, null=True)),
                    ("choices", models.TextField(default="{}")),
                    ("notes", models.JSONField(default=list)),
                    ("opened_by", models.CharField(max_length=200)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "agent",
                        models.ForeignKey(
                            blank=True,
                            null=True,
                            on_delete=django.db.models.deletion.SET_NULL,
                            related_name="+",
                            to="ledger.agent",
                        ),
                    ),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="incidents", to="ledger.project"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Dataset",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("basis", models.CharField(max_length=64)),
                    ("evidence_count", models.PositiveIntegerField()),
                    ("manifest", models.TextField()),
                    ("digest", models.CharField(max_length=64)),
                    ("content", models.TextField()),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "incident",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="datasets", to="repairs.incident"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Integration",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("name", models.CharField(max_length=255)),
                    ("given", models.TextField(blank=True)),
                    ("learned", models.TextField(blank=True)),
                    ("learned_from", models.PositiveBigIntegerField(default=0)),
                    ("declared", models.JSONField(default=dict)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="integrations",
                            to="ledger.project",
                        ),
                    ),
                ],
            ),
            migrations.AddField(
                model_name="incident",
                name="integration",
                field=models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="incidents", to="repairs.integration"
                ),
            ),
            migrations.CreateModel(
                name="Observation",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4)),
                    ("accepted", models.BooleanField()),
                    ("status_code", models.PositiveSmallIntegerField(blank=True, null=True)),
                    ("object_type", models.CharField(blank=True, max_length=64)),
                    ("approved_by", models.CharField(blank=True, max_length=200)),
                    ("observed_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "integration",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="observations",
                            to="repairs.integration",
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Link",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("reconciled_at", models.DateTimeField(blank=True, null=True)),
                    ("reconciled_by", models.CharField(blank=True, max_length=200)),
                    (
                        "incident",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="links",
                            to="repairs.incident",
                        ),
                    ),
                    (
                        "item",
                        models.ForeignKey(
                            blank=True,
                            null=True,
                            on_delete=django.db.models.deletion.SET_NULL,
                            related_name="+",
                            to="ledger.item",
                        ),
                    ),
                    (
                        "observation",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="links", to="repairs.observation"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="PayloadShape",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("digest", models.CharField(max_length=64)),
                    ("body", models.TextField()),
                    (
                        "integration",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="shapes",
                            to="repairs.integration",
                        ),
                    ),
                ],
            ),
            migrations.AddField(
                model_name="observation",
                name="shape",
                field=models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="observations", to="repairs.payloadshape"
                ),
            ),
            migrations.CreateModel(
                name="Proposal",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("claim_token", models.UUIDField(blank=True, editable=False, null=True)),
                    ("claim_expires_at", models.DateTimeField(blank=True, editable=False, null=True)),
                    ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("dataset_digest", models.CharField(max_length=64)),
                    ("submitted", models.BooleanField(default=False)),
                    ("candidate", models.TextField(blank=True)),
                    ("baseline", models.TextField(default="[]")),
                    (
                        "state",
                        models.CharField(
                            choices=[
                                ("queued", "queued"),
                                ("running", "running"),
                                ("passed", "passed"),
                                ("failed", "failed"),
                                ("unsafe", "unsafe"),
                                ("error", "error"),
                            ],
                            db_index=True,
                            default="queued",
                            max_length=8,
                        ),
                    ),
                    ("error_code", models.CharField(blank=True, max_length=60)),
                    ("error", models.TextField(blank=True)),
                    ("requested_by", models.CharField(max_length=200)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("finished_at", models.DateTimeField(blank=True, null=True)),
                    (
                        "dataset",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.RESTRICT, related_name="proposals", to="repairs.dataset"
                        ),
                    ),
                    (
                        "incident",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="proposals", to="repairs.incident"
                        ),
                    ),
                ],
                options={
                    "abstract": False,
                },
            ),
            migrations.CreateModel(
                name="Decision",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("approved", models.BooleanField()),
                    ("actor", models.CharField(max_length=200)),
                    ("note", models.TextField(blank=True)),
                    ("result", models.TextField()),
                    ("adapter", models.TextField(blank=True)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "integration",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="decisions",
                            to="repairs.integration",
                        ),
                    ),
                    (
                        "proposal",
                        models.OneToOneField(
                            on_delete=django.db.models.deletion.CASCADE, related_name="decision", to="repairs.proposal"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Replay",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    (
                        "role",
                        models.CharField(choices=[("current", "Current"), ("proposed", "Proposed")], max_length=8),
                    ),
                    ("passed", models.BooleanField()),
                    ("report", models.TextField()),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "proposal",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="replays",
                            to="repairs.proposal",
                        ),
                    ),
                ],
            ),
            migrations.AddConstraint(
                model_name="integration",
                constraint=models.UniqueConstraint(fields=("project", "name"), name="one_integration_a_name"),
            ),
            migrations.AddConstraint(
                model_name="link",
                constraint=models.UniqueConstraint(fields=("incident", "observation"), name="linked_once"),
            ),
            migrations.AddConstraint(
                model_name="payloadshape",
                constraint=models.UniqueConstraint(fields=("integration", "digest"), name="one_payload_shape"),
            ),
            migrations.AddConstraint(
                model_name="observation",
                constraint=models.UniqueConstraint(fields=("integration", "uuid"), name="one_observation_an_id"),
            ),
            migrations.AddConstraint(
                model_name="replay",
                constraint=models.UniqueConstraint(fields=("proposal", "role"), name="one_replay_a_role"),
            ),
        )
    ]
