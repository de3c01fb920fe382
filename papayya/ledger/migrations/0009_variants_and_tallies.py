import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0008_content_search"),
    ]

    operations = [
        migrations.AddField(
            model_name="step",
            name="variants",
            field=models.TextField(null=True),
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
        ),
        migrations.AddConstraint(
            model_name="block",
            constraint=models.UniqueConstraint(fields=("project", "number"), name="one_block_a_number"),
        ),
        migrations.AddConstraint(
            model_name="layout",
            constraint=models.UniqueConstraint(fields=("agent", "label"), name="one_layout_a_label"),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(fields=["agent", "tenant"], name="tally_scope"),
        ),
        migrations.AddIndex(
            model_name="histogram",
            index=models.Index(fields=["tally", "label", "kind"], name="histogram_of"),
        ),
    ]
