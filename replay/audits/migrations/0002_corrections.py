import json
from typing import Any

from django.db import migrations, models


def copy_links(apps: Any, schema_editor: Any) -> None:
    """A run that was called the correction of one with another spec is audited again, as it may be unrelated."""
    runs = apps.get_model("audits", "SealedRun").objects.using(schema_editor.connection.alias)
    links = apps.get_model("audits", "Correction").objects.using(schema_editor.connection.alias)
    for run in runs.exclude(recovers=None).defer("report_text").iterator(20):
        link = {"recovered": run.recovered, "recovery_text": run.recovery_text}
        if run.recovered and not json.loads(run.recovery_text)["comparison"]["same_spec"]:
            runs.filter(pk=run.pk).update(state="queued", attempts=0)
            link = {}
        links.create(new_id=run.pk, old_id=run.recovers_id, **link)


class Migration(migrations.Migration):
    dependencies = [("audits", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Correction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("recovered", models.BooleanField(blank=True, null=True)),
                ("unrelated", models.BooleanField(default=False)),
                ("recovery_text", models.TextField(blank=True)),
                ("new", models.ForeignKey("audits.sealedrun", models.CASCADE, related_name="corrects", db_index=False)),
                ("old", models.ForeignKey("audits.sealedrun", models.CASCADE, related_name="corrected_by")),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("new", "old"), name="one_correction_a_pair")]},
        ),
        migrations.RunPython(copy_links),
    ]
