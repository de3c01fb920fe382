from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0011_checks"),
    ]

    operations = [
        migrations.AddField(
            model_name="item",
            name="in_conversation",
            field=models.BooleanField(blank=True, null=True),
        ),
    ]
