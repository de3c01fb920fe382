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
                name="Preview",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("terms", models.JSONField(default=dict)),
                    ("symptom", models.JSONField(blank=True, null=True)),
                    ("notes", models.JSONField(default=list)),
                    ("total", models.PositiveIntegerField(default=0)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("expires_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="previews", to="ledger.project"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Probe",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("tenant", models.CharField(blank=True, max_length=255)),
                    ("all_tenants", models.BooleanField(default=False)),
                    ("label", models.CharField(max_length=255)),
                    ("condition", models.CharField(max_length=300)),
                    ("since", models.DateTimeField()),
                    ("until", models.DateTimeField()),
                    ("sequence", models.BigIntegerField()),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "agent",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="probes", to="ledger.agent"
                        ),
                    ),
                    (
                        "example",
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
                            on_delete=django.db.models.deletion.CASCADE, related_name="probes", to="ledger.project"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="PreviewMember",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("symptom", models.JSONField(blank=True, null=True)),
                    (
                        "item",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="previewed", to="ledger.item"
                        ),
                    ),
                    (
                        "preview",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="members",
                            to="recovery.preview",
                        ),
                    ),
                ],
                options={
                    "constraints": [models.UniqueConstraint(fields=("preview", "item"), name="previewed_once")],
                },
            ),
        )
    ]
