from django.db import migrations, models


class Migration(migrations.Migration):
    """It rewrites no row, so it takes the same time at any size. `papayya manage compress` does the rest."""

    dependencies = [("ledger", "0002_role_in_each_project")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("itemrecord", "body", "plain"),
                migrations.AlterField("itemrecord", "plain", models.TextField(db_column="body")),
            ]
        ),
        migrations.AddField("itemrecord", "size", models.IntegerField(null=True)),
        migrations.AddField("itemrecord", "compressed", models.BinaryField(null=True)),
    ]
