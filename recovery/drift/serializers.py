from __future__ import annotations

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from papayya.core.conditions import Condition
from papayya.site.api.views import OptionalText, Strict
from recovery.drift.detector import limits
from recovery.drift.models import Baseline, Episode


class ItemName(OptionalText):
    """The user's `item_id`, or our id for an item that has none."""

    def to_representation(self, value: Any) -> str:
        return str(value)


class ThresholdSerializer(serializers.Serializer):
    pooled = serializers.BooleanField(help_text="True if it applies to all tenants that have no baseline of their own.")
    tenant = OptionalText()
    label = serializers.CharField(help_text="The step that the condition is about.")  # type: ignore[assignment]
    condition = serializers.CharField()
    sentence = serializers.CharField()
    normal_share = serializers.FloatField(help_text="The share of normal items that meet the condition too.")


class ChangeSerializer(serializers.Serializer):
    what = serializers.ChoiceField(["version", "model"])
    before = OptionalText()
    after = OptionalText()


class EpisodeSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    agent = serializers.CharField(source="agent.name")
    label = serializers.CharField()  # type: ignore[assignment]
    state = serializers.ChoiceField(Episode.State.values)
    sentence = serializers.CharField()
    conditions = serializers.ListField(child=serializers.CharField())
    tenants = serializers.ListField(child=OptionalText(read_only=False), help_text="Null is the items with no tenant.")
    more_tenants = serializers.BooleanField(help_text="True if more tenants are affected than `tenants` lists.")
    count = serializers.IntegerField(help_text="The items that it selects, as of the last scan.")
    threshold = serializers.IntegerField(
        allow_null=True, help_text="The threshold of the first condition, if it has one."
    )
    normal_share = serializers.FloatField(help_text="The highest `normal_share` in `thresholds`.")
    thresholds = serializers.SerializerMethodField()
    rate_before = serializers.FloatField(help_text="The share of items that met the first condition before the onset.")
    rate_after = serializers.FloatField(help_text="The share of its tenants' items that it selects, from the onset.")
    changes = ChangeSerializer(many=True, help_text="What changed at the onset.")
    first_item = OptionalText(source="first_item.uuid")
    first_item_id = ItemName(source="first_item")
    detected_item = OptionalText(source="detected_item.uuid")
    detected_item_id = ItemName(source="detected_item")
    onset_at = serializers.DateTimeField()
    detected_at = serializers.DateTimeField()
    closed_at = serializers.DateTimeField(allow_null=True)

    @extend_schema_field(ThresholdSerializer(many=True))
    def get_thresholds(self, episode: Episode) -> Any:
        entries = [
            entry | {"pooled": entry["tenant"] is None, "sentence": Condition.parse(entry["condition"]).sentence()}
            for entry in episode.entries
        ]
        return ThresholdSerializer(entries, many=True).data


class AcceptSerializer(Strict):
    tenants = serializers.ListField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False),
        required=False,
        allow_empty=False,
        max_length=limits.OWN_TENANTS,
        help_text="Accept it for these tenants only. The default is the whole agent.",
    )


class BaselineSerializer(serializers.ModelSerializer):
    agent = serializers.CharField(source="agent.name")
    tenant = OptionalText()
    needed = serializers.IntegerField()
    relearning = serializers.ListField(
        child=serializers.CharField(), help_text="What was accepted, and is not watched until `seen` reaches `needed`."
    )
    unwatched_steps = serializers.IntegerField(
        help_text="Steps past the limit on labels. Only the pooled `output` has it."
    )

    class Meta:
        model = Baseline
        fields = (
            *("agent", "label", "pooled", "tenant", "armed", "seen", "needed", "relearning"),
            *("size_floor", "size_ceiling", "count_floor", "watched_fields", "unwatched", "unwatched_steps"),
        )


class NoticeSerializer(serializers.Serializer):
    agent = serializers.CharField(source="agent.name")
    version = OptionalText()
    before = serializers.CharField()
    after = serializers.CharField()
    first_item = OptionalText(source="first_item.uuid")
    at = serializers.DateTimeField()
    selection = serializers.DictField(child=serializers.CharField(), help_text="Selects what the new model served.")
    command = serializers.CharField()


class ScanSerializer(serializers.Serializer):
    scanned = serializers.IntegerField(source="items")
    behind = serializers.IntegerField(help_text="Items that are left. Send the request again until this is 0.")
    opened = serializers.IntegerField()
    closed = serializers.IntegerField()
    noticed = serializers.IntegerField(source="notices")
