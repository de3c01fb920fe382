"""The written predicate. The CLI, the API and the admin all select through this one FilterSet."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.terms import OUTCOMES, TERMS
from papayya.core.text import identifier
from papayya.core.times import parse_bound
from papayya.ledger.models import Item, Step

NOT_OK = (Item.Outcome.DEGRADED, Item.Outcome.FAILED)


class _Field(forms.Field):
    """Reads a value with one of our own parsers. Unlike Django's fields, it never takes a bad value for none."""

    def to_python(self, value: Any) -> Any:
        try:
            return None if value in (None, "") else self.parse(value)
        except Refused as error:
            raise forms.ValidationError(error.message) from None

    def parse(self, value: Any) -> Any:
        return identifier(value, "It")


class _Bound(_Field):
    def parse(self, value: Any) -> datetime:
        return parse_bound(str(value), timezone.now())


class _Ids(_Field):
    def parse(self, value: Any) -> list[str]:
        ids = value if isinstance(value, list) else str(value).split(",")
        if not 0 < len(ids) <= limits.LISTED_IDS:
            raise Refused(f"It lists {len(ids):,} ids. List from 1 to {limits.LISTED_IDS:,}.")
        return list(dict.fromkeys(identifier(id, "An id") for id in ids))


class _Expression(_Field):
    def parse(self, value: Any) -> str:
        return str(value)  # `select` reads it, and shows a mistake at its place


class _Flag(_Field):
    def parse(self, value: Any) -> bool:
        if (word := str(value).lower()) not in ("true", "false", "1", "0"):
            raise Refused("It must be true or false.")
        return word in ("true", "1")


class NameFilter(filters.CharFilter):
    field_class = _Field


class BoundFilter(filters.CharFilter):
    field_class = _Bound


class IdsFilter(filters.CharFilter):
    field_class = _Ids


class ExpressionFilter(filters.CharFilter):
    field_class = _Expression


class FlagFilter(filters.BooleanFilter):
    field_class = _Flag


class CohortFilter(filters.FilterSet):
    """A filter for each of `TERMS`. Each only narrows. The defaults, which also narrow, are applied by `select`."""

    where = ExpressionFilter(method="resolved_by_select")
    agent = NameFilter(field_name="agent__name")
    tenant = NameFilter()
    run = filters.UUIDFilter(field_name="run__uuid")
    version = NameFilter(field_name="version__name")
    model = NameFilter(method="by_model")
    reason = NameFilter()
    ids = IdsFilter(method="by_ids")
    outcome = filters.ChoiceFilter(
        method="by_outcome",
        choices=[(term, term.replace("_", " ")) for term in OUTCOMES],
        error_messages={"invalid_choice": f"It must be one of {', '.join(OUTCOMES)}."},
    )
    since = BoundFilter(field_name="created_at", lookup_expr="gte")
    until = BoundFilter(field_name="created_at", lookup_expr="lt")
    include_triaged = FlagFilter(method="resolved_by_select")
    flagged = FlagFilter(method="resolved_by_select")
    probe = filters.UUIDFilter(method="resolved_by_select")
    drift_episode = NameFilter(method="resolved_by_select")
    case = NameFilter(method="resolved_by_select")
    preview = filters.UUIDFilter(method="resolved_by_select")

    @classmethod
    def get_filters(cls) -> dict[str, filters.Filter]:
        declared = super().get_filters()
        for name, term in TERMS.items():
            declared[name].extra["help_text"] = term.help
        return declared

    def by_model(self, items: QuerySet[Item], name: str, model: str) -> QuerySet[Item]:
        return items.filter(Exists(Step.objects.filter(item=OuterRef("pk"), model=model)))

    def by_ids(self, items: QuerySet[Item], name: str, ids: list[str]) -> QuerySet[Item]:
        return items.filter(Q(item_id__in=ids) | Q(uuid__in=list(as_uuids(ids).values())))

    def by_outcome(self, items: QuerySet[Item], name: str, outcome: str) -> QuerySet[Item]:
        return items if outcome == "any" else items.filter(outcome__in=NOT_OK if outcome == "not_ok" else [outcome])

    def resolved_by_select(self, items: QuerySet[Item], name: str, value: Any) -> QuerySet[Item]:
        return items


def as_uuids(ids: Iterable[str]) -> dict[str, uuid.UUID]:
    """Those of `ids` that are UUIDs."""
    found = {}
    for id in ids:
        try:
            found[id] = uuid.UUID(id)
        except ValueError:
            continue
    return found
