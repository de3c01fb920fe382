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
            name="Case",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("title", models.CharField(max_length=255)),
                ("owner", models.CharField(max_length=255)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "open"), ("resolved", "resolved"), ("regressed", "regressed")],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("terms", models.JSONField()),
                ("symptom", models.JSONField(blank=True, null=True)),
                ("joined", models.PositiveIntegerField(default=0)),
                ("onset_at", models.DateTimeField(blank=True, null=True)),
                ("items_before", models.PositiveIntegerField(default=0)),
                ("matches_before", models.PositiveIntegerField(default=0)),
                ("opened_after", models.BigIntegerField()),
                ("watched_after", models.BigIntegerField(blank=True, null=True)),
                ("resolved_after", models.BigIntegerField(blank=True, null=True)),
                ("resolved_at", models.DateTimeField(blank=True, null=True)),
                ("fixed_in", models.JSONField(default=list)),
                ("cursor", models.BigIntegerField(default=0)),
                ("problem", models.TextField(blank=True)),
                ("revision", models.BigIntegerField(default=0)),
                ("agents", models.ManyToManyField(related_name="+", to="ledger.agent")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="ledger.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=200)),
                ("kind", models.CharField(max_length=12)),
                ("text", models.TextField()),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="cases.case"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CaseItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("member", "Member"),
                            ("straggler", "Straggler"),
                            ("sighting", "Sighting"),
                            ("redrive", "Redrive"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rows",
                        to="cases.case",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="in_cases", to="ledger.item"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("case", "item"), name="in_a_case_once")],
            },
        ),
    ]
