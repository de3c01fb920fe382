from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


def await_backfill(apps: Any, schema_editor: Any) -> None:
    if last := apps.get_model("ledger", "Item").objects.using(schema_editor.connection.alias).order_by("pk").last():
        apps.get_model("ledger", "Backfill").objects.using(schema_editor.connection.alias).create(below=last.pk + 1)


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0007_appended_steps"),
    ]

    operations = [
        migrations.CreateModel(
            name="Backfill",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("below", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SearchDocument",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="document",
                        serialize=False,
                        to="ledger.item",
                    ),
                ),
                ("version", models.PositiveSmallIntegerField()),
                ("input_size", models.PositiveIntegerField(null=True)),
                ("unread", models.TextField()),
                ("output", models.TextField()),
                ("input_shape", models.TextField()),
                ("lines", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="shape",
            name="marks",
            field=models.TextField(null=True),
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scans",
                        to="ledger.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ScanResult",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("holds", models.BooleanField(null=True)),
                (
                    "item",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.item",
                    ),
                ),
                (
                    "scan",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="ledger.scan",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="scan",
            constraint=models.UniqueConstraint(fields=("project", "digest"), name="one_scan_a_term"),
        ),
        migrations.AddIndex(
            model_name="scanresult",
            index=models.Index(fields=["item", "scan", "holds"], name="scan_result"),
        ),
        migrations.RunPython(await_backfill, migrations.RunPython.noop),
    ]
