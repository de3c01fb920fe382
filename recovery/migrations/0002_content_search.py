from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recovery", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="preview",
            name="unsearchable",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="probe",
            name="where",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="preview",
            name="profiles",
            field=models.JSONField(blank=True, null=True),
        ),
    ]
