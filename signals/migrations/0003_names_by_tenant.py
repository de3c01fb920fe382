from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("signals", "0002_signal_withdrawn_at"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="signal",
            name="signal_name",
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(fields=["item_id", "tenant", "project", "verdict"], name="signal_name"),
        ),
    ]
