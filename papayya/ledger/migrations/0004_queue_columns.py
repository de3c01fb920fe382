"""The queue now has tables of its own, to which `runner` has moved what these columns held."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runner", "0001_initial"),
        ("ledger", "0003_compressed_records"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="item",
            name="item_open",
        ),
        migrations.RemoveField(
            model_name="agentversion",
            name="attempts",
        ),
        migrations.RemoveField(
            model_name="agentversion",
            name="claim_expires_at",
        ),
        migrations.RemoveField(
            model_name="agentversion",
            name="claim_token",
        ),
        migrations.RemoveField(
            model_name="item",
            name="attempts",
        ),
        migrations.RemoveField(
            model_name="item",
            name="claim_expires_at",
        ),
        migrations.RemoveField(
            model_name="item",
            name="claim_token",
        ),
        migrations.RemoveField(
            model_name="item",
            name="held",
        ),
        migrations.RemoveField(
            model_name="item",
            name="not_before",
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(condition=models.Q(("sequence__isnull", True)), fields=["state"], name="item_open"),
        ),
    ]
