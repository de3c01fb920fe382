import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="member",
            name="doubt",
            field=models.CharField(blank=True, db_default="", max_length=255),
        ),
        migrations.AddField(
            model_name="release",
            name="admitting",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.CreateModel(
            name="RecentAnswers",
            fields=[
                (
                    "release",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="releases.release",
                    ),
                ),
                ("seen", models.JSONField(default=list)),
            ],
        ),
        migrations.AddField(
            model_name="release",
            name="allow_answers",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="release",
            name="doubts",
            field=models.BooleanField(default=False),
        ),
    ]
