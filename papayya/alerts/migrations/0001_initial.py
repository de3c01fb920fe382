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
                name="Alert",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                    ("key", models.CharField(max_length=255)),
                    ("kind", models.CharField(max_length=60)),
                    ("title", models.CharField(max_length=255)),
                    ("facts", models.JSONField(default=list)),
                    ("path", models.TextField()),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                    (
                        "project",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="alerts",
                            to="ledger.project",
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Channel",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("kind", models.CharField(choices=[("webhook", "webhook"), ("email", "email")], max_length=10)),
                    ("address", models.CharField(max_length=2000)),
                    ("secret", models.CharField(blank=True, editable=False, max_length=100)),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                    (
                        "project",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="channels", to="ledger.project"
                        ),
                    ),
                ],
            ),
            migrations.CreateModel(
                name="Delivery",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("claim_token", models.UUIDField(blank=True, editable=False, null=True)),
                    ("claim_expires_at", models.DateTimeField(blank=True, editable=False, null=True)),
                    ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                    (
                        "state",
                        models.CharField(
                            choices=[("pending", "pending"), ("sent", "sent"), ("failed", "failed")],
                            default="pending",
                            max_length=10,
                        ),
                    ),
                    ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("sent_at", models.DateTimeField(blank=True, null=True)),
                    ("error", models.CharField(blank=True, max_length=255)),
                    (
                        "alert",
                        models.ForeignKey(
                            db_index=False,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="deliveries",
                            to="alerts.alert",
                        ),
                    ),
                    (
                        "channel",
                        models.ForeignKey(
                            on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="alerts.channel"
                        ),
                    ),
                ],
                options={
                    "verbose_name_plural": "deliveries",
                },
            ),
            migrations.AddConstraint(
                model_name="alert",
                constraint=models.UniqueConstraint(fields=("project", "key"), name="one_alert_a_key"),
            ),
            migrations.AddIndex(
                model_name="delivery",
                index=models.Index(fields=["state", "due_at"], name="delivery_due"),
            ),
            migrations.AddConstraint(
                model_name="delivery",
                constraint=models.UniqueConstraint(fields=("alert", "channel"), name="delivered_once"),
            ),
        )
    ]
