import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0006_names_by_tenant"),
    ]

    operations = [
        migrations.AddField(
            model_name="itemrecord",
            name="appended",
            field=models.IntegerField(null=True),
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
    ]
