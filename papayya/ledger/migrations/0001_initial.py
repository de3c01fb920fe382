import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

from papayya.site.tables import CreateTables


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        CreateTables(
            migrations.CreateModel(
                name="Agent",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("name", models.CharField(max_length=255)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("archived_at", models.DateTimeField(blank=True, null=True)),
                ],
            ),
            migrations.CreateModel(
                name="Bundle",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("digest", models.CharField(max_length=64)),
                    ("archive", models.BinaryField()),
                ],
            ),
            migrations.CreateModel(
                name="Item",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("claim_token", models.UUIDField(blank=True, editable=False, null=True)),
                    ("claim_expires_at", models.DateTimeField(blank=True, editable=False, null=True)),
                    ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                    ("uuid", models.UUIDField(default=uuid.uuid4)),
                    ("item_id", models.CharField(blank=True, max_length=255)),
                    ("tenant", models.CharField(blank=True, max_length=255)),
                    (
                        "origin",
                        models.CharField(
                            choices=[
                                ("sdk", "SDK"),
                                ("import", "Import"),
                                ("otlp", "OpenTelemetry"),
                                ("run", "Run"),
                                ("release", "Release"),
                            ],
                            max_length=10,
                        ),
                    ),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("purged_at", models.DateTimeField(blank=True, null=True)),
                    (
                        "state",
                        models.CharField(
                            choices=[
                                ("staged", "Staged"),
                                ("queued", "Queued"),
                                ("running", "Running"),
                                ("finished", "Finished"),
                                ("cancelled", "Cancelled"),
                                ("purged", "Purged"),
                            ],
                            max_length=10,
                        ),
                    ),
                    ("held", models.BooleanField(default=False)),
                    ("not_before", models.DateTimeField(blank=True, null=True)),
                    ("sequence", models.BigIntegerField(blank=True, null=True)),
                    ("finished_at", models.DateTimeField(blank=True, null=True)),
                    (
                        "triage",
                        models.CharField(
                            blank=True,
                            choices=[
                                ("", "open"),
                                ("acknowledged", "Acknowledged"),
                                ("dismissed", "Dismissed"),
                                ("replayed", "Replayed"),
                            ],
                            default="",
                            max_length=12,
                        ),
                    ),
                    (
                        "outcome",
                        models.CharField(
                            blank=True,
                            choices=[("ok", "ok"), ("degraded", "degraded"), ("failed", "failed")],
                            max_length=8,
                        ),
                    ),
                    ("reason", models.CharField(blank=True, max_length=255)),
                    ("grader", models.PositiveSmallIntegerField(default=0)),
                    ("outline", models.BigIntegerField(default=0)),
                    ("input_problem", models.CharField(blank=True, max_length=10)),
                    ("duration_ms", models.FloatField(blank=True, null=True)),
                    ("model", models.CharField(blank=True, max_length=255)),
                    ("cost", models.BigIntegerField(blank=True, null=True)),
                    ("unpriced", models.PositiveIntegerField(default=0)),
                ],
            ),
            migrations.CreateModel(
                name="Project",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("name", models.CharField(max_length=100, unique=True)),
                    (
                        "monthly_quota",
                        models.PositiveIntegerField(
                            blank=True,
                            help_text="Items that run and release may execute in a UTC month. Empty is unlimited.",
                            null=True,
                        ),
                    ),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                    (
                        "members",
                        models.ManyToManyField(blank=True, related_name="projects", to=settings.AUTH_USER_MODEL),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="AgentVersion",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("claim_token", models.UUIDField(blank=True, editable=False, null=True)),
                    ("claim_expires_at", models.DateTimeField(blank=True, editable=False, null=True)),
                    ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                    ("name", models.CharField(max_length=255)),
                    (
                        "home",
                        models.CharField(
                            blank=True,
                            choices=[
                                ("", "not deployed"),
                                ("server", "deployed here"),
                                ("worker", "the user's own worker"),
                            ],
                            default="",
                            max_length=10,
                        ),
                    ),
                    ("entry", models.CharField(blank=True, max_length=255)),
                    ("concurrency", models.PositiveIntegerField(default=1)),
                    ("max_duration_seconds", models.FloatField(default=300)),
                    ("worker_seen_at", models.DateTimeField(blank=True, null=True)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "agent",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="ledger.agent"
                        ),
                    ),
                    (
                        "bundle",
                        models.ForeignKey(
                            blank=True, null=True, on_delete=django.db.models.deletion.RESTRICT, to="ledger.bundle"
                        ),
                    ),
                ],
            ),
            migrations.AddField(
                model_name="agent",
                name="current_version",
                field=models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="+",
                    to="ledger.agentversion",
                ),
            ),
            migrations.CreateModel(
                name="Deployment",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "version",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="deployments",
                            to="ledger.agentversion",
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="ItemRecord",
                fields=[
                    (
                        "item",
                        models.OneToOneField(
                            on_delete=django.db.models.deletion.CASCADE,
                            primary_key=True,
                            related_name="record",
                            serialize=False,
                            to="ledger.item",
                        ),
                    ),
                    ("body", models.TextField()),
                ],
            ),
            migrations.AddField(
                model_name="item",
                name="agent",
                field=models.ForeignKey(
                    db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="items", to="ledger.agent"
                ),
            ),
            migrations.AddField(
                model_name="item",
                name="replayed_from",
                field=models.ForeignKey(
                    blank=True,
                    db_index=False,
                    null=True,
                    on_delete=django.db.models.deletion.SET_NULL,
                    related_name="redrives",
                    to="ledger.item",
                ),
            ),
            migrations.AddField(
                model_name="item",
                name="version",
                field=models.ForeignKey(
                    blank=True,
                    db_index=False,
                    null=True,
                    on_delete=django.db.models.deletion.RESTRICT,
                    to="ledger.agentversion",
                ),
            ),
            migrations.CreateModel(
                name="Sequence",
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
                    ("last", models.BigIntegerField(default=0)),
                ],
            ),
            migrations.AddField(
                model_name="item",
                name="project",
                field=models.ForeignKey(
                    db_index=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="items",
                    to="ledger.project",
                ),
            ),
            migrations.AddField(
                model_name="bundle",
                name="project",
                field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.project"),
            ),
            migrations.CreateModel(
                name="AuditEntry",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("actor", models.CharField(max_length=200)),
                    ("action", models.CharField(max_length=60)),
                    ("subject", models.CharField(db_index=True, max_length=255)),
                    ("detail", models.JSONField(default=dict)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="audit_log", to="ledger.project"
                        ),
                    ),
                ],
                options={
                    "verbose_name_plural": "audit log",
                },
            ),
            migrations.CreateModel(
                name="ApiKey",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("name", models.CharField(max_length=100)),
                    ("hint", models.CharField(editable=False, max_length=12)),
                    ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                    ("scopes", models.JSONField(default=list)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                    ("revoked_at", models.DateTimeField(blank=True, editable=False, null=True)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="keys", to="ledger.project"
                        ),
                    ),
                ],
                options={
                    "verbose_name": "API key",
                },
            ),
            migrations.AddField(
                model_name="agent",
                name="project",
                field=models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="agents", to="ledger.project"
                ),
            ),
            migrations.CreateModel(
                name="Rate",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("model", models.CharField(max_length=255)),
                    ("input", models.DecimalField(decimal_places=6, max_digits=12)),
                    ("output", models.DecimalField(decimal_places=6, max_digits=12)),
                    ("cached_input", models.DecimalField(blank=True, decimal_places=6, max_digits=12, null=True)),
                    ("cache_write", models.DecimalField(blank=True, decimal_places=6, max_digits=12, null=True)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="rates", to="ledger.project"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Repricing",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("model", models.CharField(max_length=255)),
                    ("after", models.BigIntegerField(default=0)),
                    ("project", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.project")),
                ],
            ),
            migrations.CreateModel(
                name="Run",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4)),
                    ("origin", models.CharField(max_length=10)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("started_at", models.DateTimeField(blank=True, null=True)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="ledger.project"
                        ),
                    ),
                    (
                        "version",
                        models.ForeignKey(
                            blank=True,
                            null=True,
                            on_delete=django.db.models.deletion.SET_NULL,
                            to="ledger.agentversion",
                        ),
                    ),
                ],
            ),
            migrations.AddField(
                model_name="item",
                name="run",
                field=models.ForeignKey(
                    blank=True,
                    null=True,
                    on_delete=django.db.models.deletion.RESTRICT,
                    related_name="items",
                    to="ledger.run",
                ),
            ),
            migrations.CreateModel(
                name="Shape",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("digest", models.CharField(max_length=64, unique=True)),
                    ("label", models.CharField(max_length=255)),
                    ("outcome", models.CharField(max_length=8)),
                    ("reason", models.CharField(blank=True, max_length=255)),
                    ("stop_reason", models.CharField(blank=True, max_length=20)),
                    ("error_type", models.CharField(blank=True, max_length=255)),
                    ("error_category", models.CharField(blank=True, max_length=20)),
                    ("paths", models.JSONField(default=dict)),
                    ("declared", models.JSONField(default=list)),
                    ("partial", models.BooleanField(default=False)),
                    ("echo", models.BooleanField(default=False)),
                    (
                        "agent",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="shapes",
                            to="ledger.agent",
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="ShapePath",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("path", models.CharField(max_length=255)),
                    ("state", models.CharField(max_length=6)),
                    (
                        "shape",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="path_rows",
                            to="ledger.shape",
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Step",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("position", models.PositiveSmallIntegerField()),
                    ("size", models.PositiveIntegerField(null=True)),
                    ("count", models.PositiveIntegerField(null=True)),
                    ("billable", models.BooleanField(default=False)),
                    ("model", models.CharField(blank=True, max_length=255)),
                    ("input_tokens", models.PositiveIntegerField(null=True)),
                    ("cached_tokens", models.PositiveIntegerField(null=True)),
                    ("cache_write_tokens", models.PositiveIntegerField(null=True)),
                    ("output_tokens", models.PositiveIntegerField(null=True)),
                    ("reasoning_tokens", models.PositiveIntegerField(null=True)),
                    ("cost", models.BigIntegerField(null=True)),
                    (
                        "item",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="steps",
                            to="ledger.item",
                        ),
                    ),
                    (
                        "shape",
                        models.ForeignKey(
                            db_constraint=False,
                            db_index=False,
                            on_delete=django.db.models.deletion.DO_NOTHING,
                            related_name="steps",
                            to="ledger.shape",
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Usage",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("month", models.DateField()),
                    ("used", models.PositiveBigIntegerField(default=0)),
                    ("project", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ledger.project")),
                ],
            ),
            migrations.AddField(
                model_name="run",
                name="usage",
                field=models.ForeignKey(
                    blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to="ledger.usage"
                ),
            ),
            migrations.AddConstraint(
                model_name="agentversion",
                constraint=models.UniqueConstraint(fields=("agent", "name"), name="one_version_a_name"),
            ),
            migrations.AddConstraint(
                model_name="bundle",
                constraint=models.UniqueConstraint(fields=("project", "digest"), name="one_bundle_a_digest"),
            ),
            migrations.AddConstraint(
                model_name="agent",
                constraint=models.UniqueConstraint(fields=("project", "name"), name="one_agent_a_name"),
            ),
            migrations.AddConstraint(
                model_name="rate",
                constraint=models.UniqueConstraint(fields=("project", "model"), name="one_rate_a_model"),
            ),
            migrations.AddConstraint(
                model_name="repricing",
                constraint=models.UniqueConstraint(fields=("project", "model"), name="one_repricing_a_model"),
            ),
            migrations.AddIndex(
                model_name="item",
                index=models.Index(fields=["project", "created_at"], name="item_time"),
            ),
            migrations.AddIndex(
                model_name="item",
                index=models.Index(fields=["project", "triage", "outcome", "created_at"], name="item_triage"),
            ),
            migrations.AddIndex(
                model_name="item",
                index=models.Index(
                    fields=["agent", "tenant", "created_at", "state", "outcome", "cost", "unpriced"], name="item_scope"
                ),
            ),
            migrations.AddIndex(
                model_name="item",
                index=models.Index(fields=["item_id", "agent", "tenant", "outcome", "created_at"], name="item_name"),
            ),
            migrations.AddIndex(
                model_name="item",
                index=models.Index(
                    condition=models.Q(("replayed_from__isnull", False)), fields=["replayed_from"], name="item_source"
                ),
            ),
            migrations.AddIndex(
                model_name="item",
                index=models.Index(
                    condition=models.Q(("sequence__isnull", True)),
                    fields=["state", "version", "held", "origin", "not_before", "id"],
                    name="item_open",
                ),
            ),
            migrations.AddConstraint(
                model_name="item",
                constraint=models.UniqueConstraint(fields=("project", "uuid"), name="one_item_an_id"),
            ),
            migrations.AddConstraint(
                model_name="item",
                constraint=models.UniqueConstraint(fields=("project", "sequence"), name="one_item_a_sequence"),
            ),
            migrations.AddIndex(
                model_name="shape",
                index=models.Index(fields=["agent", "label"], name="shape_step"),
            ),
            migrations.AddIndex(
                model_name="shapepath",
                index=models.Index(fields=["shape", "path", "state"], name="shape_path"),
            ),
            migrations.AddIndex(
                model_name="step",
                index=models.Index(fields=["item", "shape", "size", "count"], name="step_facts"),
            ),
            migrations.AddConstraint(
                model_name="usage",
                constraint=models.UniqueConstraint(fields=("project", "month"), name="one_usage_a_month"),
            ),
            migrations.AddConstraint(
                model_name="run",
                constraint=models.UniqueConstraint(fields=("project", "uuid"), name="one_run_an_id"),
            ),
        )
    ]
