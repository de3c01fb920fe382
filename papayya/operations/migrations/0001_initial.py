import uuid

import django.core.validators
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
                name="Heartbeat",
                fields=[
                    ("queue", models.CharField(max_length=20, primary_key=True, serialize=False)),
                    ("at", models.DateTimeField()),
                ],
            ),
            migrations.CreateModel(
                name="Retention",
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
                    (
                        "payload_days",
                        models.PositiveIntegerField(
                            blank=True,
                            help_text="Older items lose their inputs and outputs, and keep their facts. Empty keeps them for ever.",
                            null=True,
                            validators=[
                                django.core.validators.MinValueValidator(1),
                                django.core.validators.MaxValueValidator(36500),
                            ],
                            verbose_name="Keep payloads, in days",
                        ),
                    ),
                    (
                        "item_days",
                        models.PositiveIntegerField(
                            blank=True,
                            help_text="Older items are deleted. Empty keeps them for ever.",
                            null=True,
                            validators=[
                                django.core.validators.MinValueValidator(1),
                                django.core.validators.MaxValueValidator(36500),
                            ],
                            verbose_name="Keep items, in days",
                        ),
                    ),
                ],
                options={
                    "verbose_name_plural": "retention",
                },
            ),
            migrations.CreateModel(
                name="Purge",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("older_than", models.DateTimeField(blank=True, null=True)),
                    ("agent", models.CharField(blank=True, max_length=255)),
                    ("tenant", models.CharField(blank=True, max_length=255)),
                    ("item_id", models.CharField(blank=True, max_length=255)),
                    ("payloads_only", models.BooleanField(default=False)),
                    ("created_by", models.CharField(max_length=200)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("finished_at", models.DateTimeField(blank=True, null=True)),
                    ("after", models.BigIntegerField(default=0)),
                    ("last", models.BigIntegerField(default=0)),
                    ("items", models.PositiveBigIntegerField(default=0)),
                    ("signals", models.PositiveBigIntegerField(default=0)),
                    ("sealed_runs", models.PositiveBigIntegerField(default=0)),
                    ("spared", models.PositiveBigIntegerField(default=0)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="purges", to="ledger.project"
                        ),
                    ),
                ],
            ),
        )
    ]
