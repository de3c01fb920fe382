from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("repairs", "0002_immutable")]

    operations = [
        migrations.AddField("observation", "repaired", models.BooleanField(default=False)),
        migrations.AddField(
            "observation",
            "replayed_with",
            models.ForeignKey("repairs.decision", models.SET_NULL, null=True, blank=True, related_name="+"),
        ),
    ]
