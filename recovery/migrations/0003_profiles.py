from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recovery", "0002_content_search"),
    ]

    operations = [
        migrations.AddField(
            model_name="preview",
            name="profiles",
            field=models.JSONField(blank=True, null=True),
        ),
    ]
