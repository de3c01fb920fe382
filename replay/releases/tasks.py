from __future__ import annotations

from django.db import transaction

from papayya.site.celery import periodic
from replay.releases.admission import admit
from replay.releases.models import Release
from replay.releases.states import State
from replay.releases.steering import lock, steer


@periodic(1)
def steer_releases() -> None:
    """Results steer a release as they come in. This keeps a paced one going between them, and ends a cancelled one."""
    paced = Release.objects.filter(state=State.RUNNING, rate__isnull=False)
    for release in (paced | Release.objects.filter(state=State.CANCELLING)).select_related("project"):
        with transaction.atomic():
            steer(lock(release))


@periodic(admit.ABANDONED_SECONDS)
def resume_admissions() -> None:
    admit.resume_abandoned()
