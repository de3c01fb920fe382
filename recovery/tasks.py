from __future__ import annotations

from django.utils import timezone

from papayya.site.celery import periodic
from recovery.models import Preview


@periodic(3600)
def expire_previews() -> None:
    for pk in Preview.objects.filter(expires_at__lt=timezone.now()).values_list("pk", flat=True)[:1000]:
        Preview.objects.filter(pk=pk, expires_at__isnull=False).delete()
