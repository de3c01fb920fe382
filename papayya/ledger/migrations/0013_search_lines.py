import django.db.models.deletion
from django.db import migrations, models

import papayya.ledger.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0012_items_in_a_conversation"),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchLines",
            fields=[
                (
                    "item",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="lines",
                        serialize=False,
                        to="ledger.item",
                    ),
                ),
                ("text", papayya.ledger.models.fields.CompressedText()),
            ],
        ),
        migrations.RunSQL(
            "INSERT INTO ledger_searchlines (item_id, text) SELECT item_id, lines FROM ledger_searchdocument",
            migrations.RunSQL.noop,
        ),
        migrations.RemoveField(
            model_name="searchdocument",
            name="lines",
        ),
    ]
