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
            name="Signal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("external_id", models.CharField(blank=True, max_length=255)),
                ("agent", models.CharField(blank=True, max_length=255)),
                ("item_id", models.CharField(blank=True, max_length=255)),
                ("tenant", models.CharField(blank=True, max_length=255)),
                ("item_uuid", models.UUIDField(blank=True, db_index=True, null=True)),
                (
                    "verdict",
                    models.CharField(
                        choices=[("good", "good"), ("bad", "bad"), ("corrected", "corrected")], max_length=10
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("dashboard", "dashboard"),
                            ("thumbs", "thumbs"),
                            ("ticket", "ticket"),
                            ("edit", "edit"),
                            ("refund", "refund"),
                            ("rejection", "rejection"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("correction", models.TextField(blank=True)),
                ("occurred_at", models.DateTimeField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("created_by", models.CharField(max_length=200)),
                (
                    "pinned",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ledger.item",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="signals",
                        to="ledger.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["item_id", "project", "verdict"], name="signal_name"),
                    models.Index(fields=["project", "verdict"], name="signal_verdict"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("external_id", ""), _negated=True),
                        fields=("project", "external_id"),
                        name="one_signal_an_external_id",
                    )
                ],
            },
        ),
    ]
