"""Correct the triage marks that two faults left behind."""

from datetime import datetime
from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Q, Subquery

_NAMED_IN_THE_LOG = 20


def keep_the_recovered(apps: Any, schema_editor: Any) -> None:
    """Rejecting an older answer used to reopen an item that a later release had put right."""
    members = apps.get_model("releases", "Member").objects
    own = members.filter(source=OuterRef("pk")).exclude(verdict="cancelled")
    rejected = members.filter(verdict="still_not_ok", reason__startswith="rejected by ")
    items = apps.get_model("ledger", "Item").objects.filter(triage="", pk__in=rejected.values("source"))
    items = items.alias(latest=Subquery(own.order_by("-redrive").values("verdict")[:1]))
    items.filter(latest="recovered").update(triage="replayed")


def reopen_the_flagged(apps: Any, schema_editor: Any) -> None:
    """A flag used to leave a dismissed item dismissed. Only the audit log says which of the two came first."""
    items = apps.get_model("ledger", "Item").objects
    flags = apps.get_model("signals", "Signal").objects.filter(verdict__in=("bad", "corrected"))
    marked_at, in_bulk_at = dict[tuple[int, str], datetime](), dict[int, datetime]()
    log = apps.get_model("ledger", "AuditEntry").objects.filter(action__in=("triage.dismiss", "triage.acknowledge"))
    for project, at, detail in log.order_by("at").values_list("project", "at", "detail").iterator():
        marked_at |= {(project, id): at for id in detail["first"]}
        if detail["count"] > _NAMED_IN_THE_LOG:
            in_bulk_at[project] = at
    likely = flags.filter(Q(pinned=OuterRef("pk")) | Q(item_id=OuterRef("item_id")), project=OuterRef("project"))
    set_aside = items.filter(Exists(likely), triage__in=("acknowledged", "dismissed"))
    for item in list(set_aside.values("pk", "project", "uuid", "item_id", "tenant", "agent", "agent__name")):
        if not (since := marked_at.get((item["project"], str(item["uuid"]))) or in_bulk_at.get(item["project"])):
            continue
        newer = flags.filter(project=item["project"], created_at__gt=since)
        name = {"item_id": item["item_id"], "tenant": item["tenant"]}
        by_name = newer.filter(pinned=None, agent__in=("", item["agent__name"]), **name)
        alike = items.filter(agent=item["agent"], **name).order_by("-finished_at", "-pk").values_list("pk", flat=True)
        if newer.filter(pinned=item["pk"]).exists() or any(
            alike.filter(finished_at__lte=at).first() == item["pk"]
            for at in by_name.values_list("occurred_at", flat=True)
        ):
            items.filter(pk=item["pk"]).update(triage="")


class Migration(migrations.Migration):
    dependencies = [("releases", "0002_doubts_and_admission"), ("signals", "0001_initial")]

    operations = [
        migrations.RunPython(keep_the_recovered, migrations.RunPython.noop),
        migrations.RunPython(reopen_the_flagged, migrations.RunPython.noop),
    ]
