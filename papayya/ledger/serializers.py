from __future__ import annotations

from typing import Any

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from papayya.core.record import TOKEN_KINDS, Error, Record
from papayya.ledger.models import Item, ItemTag, Step
from papayya.site.api.documents import Json, Named, fields_of
from papayya.site.api.views import OptionalText, Usd

# A record as it may be sent: `output` or `error` can stand for its last step.
_SENT = {("steps?" if key == "steps" else key): form for key, form in fields_of(Record).items()}
NEW_RECORD = Named("NewRecord", _SENT | {"output?": Any, "error?": (str, Error), "*": Any})


def for_listing(items: QuerySet[Item]) -> QuerySet[Item]:
    tags = Prefetch("tag_rows", ItemTag.objects.select_related("tag").order_by("pk"))
    return items.select_related("agent", "version", "run", "replayed_from").prefetch_related(tags)


def for_detail(items: QuerySet[Item]) -> QuerySet[Item]:
    steps = Step.objects.select_related("shape").order_by("position")
    return for_listing(items).select_related("record").prefetch_related(Prefetch("steps", steps))


class ItemSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    item_id = OptionalText()
    agent = serializers.CharField(source="agent.name")
    version = OptionalText(source="version.name")
    tenant = OptionalText()
    tags = serializers.SerializerMethodField()
    run = OptionalText(source="run.uuid")
    origin = serializers.CharField()
    state = serializers.CharField()
    outcome = OptionalText()
    reason = OptionalText()
    triage = OptionalText()
    replayed_from = OptionalText(source="replayed_from.uuid")
    model = OptionalText()
    cost_usd = Usd(source="cost")
    unpriced = serializers.IntegerField(help_text="Model calls that could not be priced.")
    duration_ms = serializers.FloatField(allow_null=True)
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)

    def get_tags(self, item: Item) -> dict[str, str]:
        return {row.tag.key: row.tag.value for row in item.tag_rows.all()}


class StepSerializer(serializers.ModelSerializer):
    label = serializers.CharField(source="shape.label")  # type: ignore[assignment]
    outcome = serializers.CharField(source="shape.outcome")
    reason = OptionalText(source="shape.reason")
    stop_reason = OptionalText(source="shape.stop_reason")
    model = OptionalText()
    cost_usd = Usd(source="cost")

    class Meta:
        model = Step
        fields = ("label", "outcome", "reason", "size", "count", "model", "stop_reason", *TOKEN_KINDS, "cost_usd")


class ItemDetailSerializer(ItemSerializer):
    steps = StepSerializer(many=True, help_text="What is derived from each of the record's steps, in order.")
    record = serializers.SerializerMethodField(help_text="The values, exactly as recorded. Null until there is one.")

    @extend_schema_field(Json((Record, None)))
    def get_record(self, item: Item) -> Any:
        return item.record.load() if hasattr(item, "record") else None


class AnyJson(Json):
    """A user's value, passed through untouched."""


class OutcomeCounts(serializers.Serializer):
    ok = serializers.IntegerField()
    degraded = serializers.IntegerField()
    failed = serializers.IntegerField()
