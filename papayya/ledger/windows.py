"""The period that a dashboard covers, cut into equal buckets."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import BigIntegerField, Case, Func, QuerySet, When
from django.utils import timezone

from papayya.core.times import iso
from papayya.ledger.models import Item

_HOUR, _DAY = 3_600, 86_400
# name: (seconds a bucket, buckets)
SPANS = {"1h": (120, 30), "24h": (_HOUR, 24), "7d": (6 * _HOUR, 28), "30d": (_DAY, 30), "90d": (3 * _DAY, 30)}
_BUCKETS_OF_ALL = 30


class _Seconds(Func):
    """Since 1970. Django's own date functions call into Python for every row on SQLite."""

    template = "FLOOR(EXTRACT(EPOCH FROM %(expressions)s))::bigint"
    output_field = BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "CAST(strftime('%%%%s', substr(%(expressions)s, 1, 19)) AS INTEGER)"
        return self.as_sql(compiler, connection, template=template)


@dataclass(frozen=True)
class Window:
    """It ends with the bucket that holds this moment."""

    name: str
    width: int
    buckets: int
    since: datetime

    choices = (*SPANS, "all")

    @classmethod
    def chosen(cls, name: str, items: QuerySet[Item]) -> Window:
        """With no name: a week, or less if that holds all of `items`, or more if a week would hold none."""
        if name in SPANS:
            return cls._ending_now(name, *SPANS[name])
        times = items.order_by("created_at").values_list("created_at", flat=True)
        first, last = times.first() or timezone.now(), times.last() or timezone.now()
        for window in (cls._ending_now(each, *span) for each, span in SPANS.items() if name != "all"):
            if window.since <= (first if window.name in ("1h", "24h") else last):
                return window
        days = (timezone.now() - first).days + 1
        return cls._ending_now("all", _DAY * max(1, math.ceil(days / (_BUCKETS_OF_ALL - 1))), _BUCKETS_OF_ALL)

    @classmethod
    def _ending_now(cls, name: str, width: int, buckets: int) -> Window:
        start = (int(timezone.now().timestamp()) // width - buckets + 1) * width
        return cls(name, width, buckets, datetime.fromtimestamp(max(0, start), UTC))

    @property
    def until(self) -> datetime:
        return self.start(self.buckets)

    @property
    def terms(self) -> dict[str, str]:
        return {"since": iso(self.since), "until": iso(self.until)}

    @property
    def bucket(self) -> Any:
        """An item's, in SQL, or null outside the window."""
        number = (_Seconds("created_at") - int(self.since.timestamp())) / self.width
        return Case(When(created_at__gte=self.since, created_at__lt=self.until, then=number))

    def holding(self, items: QuerySet[Item]) -> QuerySet[Item]:
        return items.filter(created_at__gte=self.since, created_at__lt=self.until)

    def start(self, bucket: int) -> datetime:
        return self.since + timedelta(seconds=bucket * self.width)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Round moments, each with its place along the axis."""
        every = {"1h": 5, "24h": 6, "7d": 8}.get(self.name, 7)
        form = "%H:%M" if self.width <= _HOUR else "%b %Y" if self.width > 10 * _DAY else "%b %d"
        first = -int(self.since.timestamp()) // self.width % every
        return [(n / self.buckets, self.start(n).strftime(form)) for n in range(first, self.buckets - 1, every)]
