from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("releases", "0001_initial")]

    operations = [
        migrations.AddField("member", "doubt", models.CharField(blank=True, db_default="", max_length=255)),
    ]
