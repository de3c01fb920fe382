from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("signals", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="signal",
            name="withdrawn_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.RemoveIndex(
            model_name="signal",
            name="signal_name",
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(fields=["item_id", "tenant", "project", "verdict"], name="signal_name"),
        ),
    ]
