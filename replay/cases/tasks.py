from __future__ import annotations

from django.conf import settings

from papayya.ledger.models import Project
from papayya.site.celery import periodic
from replay.cases.models import Case
from replay.cases.watching import watch_project


@periodic(settings.DRIFT_SCAN_SECONDS)
def watch_cases() -> None:
    """A drift scan watches them too, but is sent only for new items. A flag or a finding can come without one."""
    for project in Project.objects.filter(pk__in=Case.objects.values("project")):
        watch_project(project)
