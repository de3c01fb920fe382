import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("intake", "0001_initial"),
        ("ledger", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LoneCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reply", models.UUIDField()),
                ("trace", models.UUIDField()),
                ("span", models.JSONField()),
                ("arrived_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ledger.project"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["project", "reply"], name="lone_reply")],
            },
        ),
        migrations.CreateModel(
            name="Refusal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("route", models.CharField(max_length=100)),
                ("code", models.CharField(max_length=40)),
                ("count", models.PositiveBigIntegerField()),
                ("last_at", models.DateTimeField()),
                ("last_message", models.TextField()),
                ("last_key", models.CharField(blank=True, max_length=255)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, to="ledger.project"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["project", "day"], name="refusal_day")],
            },
        ),
    ]
