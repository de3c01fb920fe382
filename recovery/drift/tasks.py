from __future__ import annotations

from django.conf import settings
from django.db.models import Exists, OuterRef, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from papayya.ledger.models import Project, Sequence
from papayya.site.celery import after_commit, app, periodic
from recovery.drift.models import Cursor
from recovery.drift.scanning import scan
from recovery.drift.scans import findings
from recovery.drift.silence import checking

_TURN_SECONDS = 5


@periodic(settings.DRIFT_SCAN_SECONDS)
def scan_projects() -> None:
    last = Subquery(Sequence.objects.filter(project=OuterRef("project")).values("last"))
    Cursor.objects.filter(sequence=last).update(scanned_at=timezone.now())  # or an idle project would look forgotten
    scanned = Subquery(Cursor.objects.filter(project=OuterRef("project")).values("sequence"))
    behind = Sequence.objects.filter(last__gt=Coalesce(scanned, 0)).values_list("project", flat=True)
    judged = Cursor.objects.filter(Exists(findings.watched(OuterRef("project"), OuterRef("finding"))))
    due = checking.waiting().values_list("agent__project", flat=True).distinct()
    for project in {*behind, *due, *judged.values_list("project", flat=True)}:
        after_commit(scan_project, project)


@app.task
def scan_project(project_id: int) -> None:
    """Arm, learn and detect. A backlog is taken in turns, so that it holds up no other project and no sweep."""
    project = Project.objects.filter(pk=project_id).first()
    if project and scan(project, seconds=_TURN_SECONDS, give_way=True).behind:
        after_commit(scan_project, project_id)
