from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0003_role_in_each_project"),
    ]

    operations = [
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
    ]
