"""Claims: work is taken by conditional update, with an expiry and a token.

A worker that comes back late finds its token gone, and so cannot overwrite the work of a newer one.
"""

from __future__ import annotations

import uuid
from datetime import timedelta
from typing import Any, TypeVar

from django.db import models
from django.db.models import F, Q, QuerySet
from django.utils import timezone


class Claimable(models.Model):
    claim_token = models.UUIDField(null=True, blank=True, editable=False)
    claim_expires_at = models.DateTimeField(null=True, blank=True, editable=False)
    attempts = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        abstract = True


Row = TypeVar("Row", bound=Claimable)
UNCLAIMED = {"claim_token": None, "claim_expires_at": None}


def claimable(rows: QuerySet[Row]) -> QuerySet[Row]:
    return rows.filter(Q(claim_token__isnull=True) | Q(claim_expires_at__lt=timezone.now()))


def expired(rows: QuerySet[Row]) -> QuerySet[Row]:
    return rows.filter(claim_expires_at__lt=timezone.now())


def claim(rows: QuerySet[Row], token: uuid.UUID, seconds: float, *, limit: int = 1, **changes: Any) -> list[int]:
    """Take the first `limit` free rows, and return the keys of those won. Losing one to a rival is routine.

    Filter `rows` on their own columns only: PostgreSQL checks those again after waiting for a rival's lock.
    """
    wanted = list(claimable(rows).values_list("pk", flat=True)[:limit])
    if not wanted:
        return []
    chosen = claimable(rows).filter(pk__among=wanted)
    won = chosen.update(claim_token=token, claim_expires_at=_in(seconds), attempts=F("attempts") + 1, **changes)
    if won == len(wanted):
        return wanted
    mine = set(rows.model._default_manager.filter(pk__among=wanted, claim_token=token).values_list("pk", flat=True))
    return [pk for pk in wanted if pk in mine]


def renew(rows: QuerySet[Row], token: uuid.UUID, seconds: float) -> int:
    return rows.filter(claim_token=token).update(claim_expires_at=_in(seconds))


def let_go(rows: QuerySet[Row], token: uuid.UUID, **changes: Any) -> int:
    """End the claim and make `changes`, on those rows only that the token still holds."""
    return rows.filter(claim_token=token).update(**UNCLAIMED, **changes)


def _in(seconds: float) -> Any:
    return timezone.now() + timedelta(seconds=seconds)
