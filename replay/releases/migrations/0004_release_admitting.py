from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0003_restate_items"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="admitting",
            field=models.JSONField(blank=True, null=True),
        ),
    ]
