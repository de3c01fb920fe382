import json
from typing import Any

from django.db import migrations


def mark_what_was_proved(apps: Any, schema_editor: Any) -> None:
    """An approved adapter passed on every observation of its dataset."""
    observations = apps.get_model("repairs", "Observation").objects.using(schema_editor.connection.alias)
    approvals = (
        apps.get_model("repairs", "Decision").objects.using(schema_editor.connection.alias).filter(approved=True)
    )
    for key, integration, manifest in approvals.order_by("pk").values_list(
        "pk", "integration", "proposal__dataset__manifest"
    ):
        proved = observations.filter(integration=integration, uuid__in=json.loads(manifest)["observations"])
        proved.update(replayed_with=key, repaired=True)


class Migration(migrations.Migration):
    dependencies = [("repairs", "0003_repaired_observations")]
    operations = [migrations.RunPython(mark_what_was_proved, migrations.RunPython.noop)]
