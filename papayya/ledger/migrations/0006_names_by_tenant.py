from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0005_compressed_records"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="item",
            name="item_name",
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(fields=["item_id", "tenant", "agent", "outcome", "created_at"], name="item_name"),
        ),
    ]
