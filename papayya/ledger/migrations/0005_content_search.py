from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import papayya.ledger.models.fields


def await_backfill(apps: Any, schema_editor: Any) -> None:
    if last := apps.get_model("ledger", "Item").objects.using(schema_editor.connection.alias).order_by("pk").last():
        apps.get_model("ledger", "Backfill").objects.using(schema_editor.connection.alias).create(below=last.pk + 1)


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0004_queue_columns"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="item",
            name="item_name",
        ),
        migrations.AddField(
            model_name="item",
            name="in_conversation",
            field=models.BooleanField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="itemrecord",
            name="appended",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="shape",
            name="marks",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="step",
            name="cache_write_1h_tokens",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="step",
            name="seller",
            field=models.CharField(blank=True, default="", max_length=40),
        ),
        migrations.AddField(
            model_name="step",
            name="variants",
            field=models.TextField(null=True),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(fields=["item_id", "tenant", "agent", "outcome", "created_at"], name="item_name"),
        ),
        migrations.CreateModel(
            name="AppendedStep",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=64)),
                ("compressed", models.BinaryField()),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.item"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["item", "key"], name="appended_step")],
            },
        ),
        migrations.CreateModel(
            name="Layout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(max_length=255)),
                ("pairs", models.JSONField(default=list)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.agent"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("agent", "label"), name="one_layout_a_label")],
            },
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.IntegerField()),
                ("kinds", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ledger.project",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "number"), name="one_block_a_number")],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tenant", models.CharField(max_length=255, null=True)),
                ("earliest", models.DateTimeField()),
                ("latest", models.DateTimeField()),
                ("counts", models.TextField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.agent"
                    ),
                ),
                (
                    "block",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tallies", to="ledger.block"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["agent", "tenant"], name="tally_scope")],
            },
        ),
        migrations.CreateModel(
            name="Histogram",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(max_length=255)),
                ("kind", models.CharField(max_length=40)),
                ("values", models.BinaryField()),
                (
                    "tally",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ledger.tally"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["tally", "label", "kind"], name="histogram_of")],
            },
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=255)),
                ("value", models.CharField(max_length=255)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tags",
                        to="ledger.project",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "key", "value"), name="one_tag_a_value")],
            },
        ),
        migrations.CreateModel(
            name="ItemTag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "item",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tag_rows",
                        to="ledger.item",
                    ),
                ),
                (
                    "tag",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="item_rows",
                        to="ledger.tag",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["tag", "item"], name="tag_items"),
                    models.Index(fields=["item", "tag"], name="item_tags"),
                ],
            },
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
            ],
        ),
        migrations.CreateModel(
            name="SearchLines",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="lines",
                        serialize=False,
                        to="ledger.item",
                    ),
                ),
                ("text", papayya.ledger.models.fields.CompressedText()),
            ],
        ),
        migrations.CreateModel(
            name="Backfill",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("below", models.BigIntegerField()),
            ],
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
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "digest"), name="one_scan_a_term")],
            },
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
            options={
                "indexes": [models.Index(fields=["item", "scan", "holds"], name="scan_result")],
            },
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("watched_after", models.BigIntegerField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checks",
                        to="ledger.project",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "name"), name="one_check_a_name")],
            },
        ),
        migrations.CreateModel(
            name="CheckVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                ("question", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="versions",
                        to="ledger.check",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("owner", "name"), name="one_check_version_a_name")],
            },
        ),
        migrations.CreateModel(
            name="Finding",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("passed", "passed"),
                            ("found", "found"),
                            ("error", "error"),
                            ("unreadable", "unreadable"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("watched", models.BooleanField(default=False)),
                ("calls", models.PositiveIntegerField(default=0)),
                ("cost", models.BigIntegerField(null=True)),
                ("unpriced", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="findings", to="ledger.item"
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="findings",
                        to="ledger.checkversion",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("version", "item"), name="judged_once")],
            },
        ),
        migrations.AddField(
            model_name="check",
            name="current",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="ledger.checkversion"
            ),
        ),
        migrations.AddField(
            model_name="shape",
            name="layout",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="ledger.layout",
            ),
        ),
        migrations.RunPython(await_backfill, migrations.RunPython.noop),
    ]
