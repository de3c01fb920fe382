from __future__ import annotations

import json
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from papayya.core.text import clip
from papayya.ledger.models import Item
from papayya.site.api.views import OptionalText, Strict
from recovery.drift import comparing
from recovery.drift.detector import limits
from recovery.drift.detector.keys import term_of
from recovery.drift.models import PURGED, Baseline, Episode
from recovery.drift.selecting import where_of
from recovery.drift.wording import sentence_of

_EXAMPLE_CHARS = 300


class ItemName(OptionalText):
    """The user's `item_id`, or our id for an item that has none."""

    def to_representation(self, value: Any) -> str:
        return str(value)


class ThresholdSerializer(serializers.Serializer):
    pooled = serializers.BooleanField(help_text="True if it applies to all tenants that have no baseline of their own.")
    tenant = OptionalText()
    label = serializers.CharField(help_text="The step that the condition is about.")  # type: ignore[assignment]
    condition = serializers.CharField()
    where = OptionalText(help_text="The condition as an expression.")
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
    where = serializers.SerializerMethodField(help_text="Its conditions as one expression, for any tenant and time.")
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
        entries = []
        for entry in episode.entries:
            term = None if entry["condition"] == PURGED else term_of(entry["label"], entry["condition"])
            said = (
                sentence_of(term).removeprefix(f'The "{entry["label"]}" step ') if term else "gave text that was purged"
            )
            entries.append(entry | {"pooled": entry["tenant"] is None, "where": term, "sentence": said})
        return ThresholdSerializer(entries, many=True).data

    def get_where(self, episode: Episode) -> str | None:
        return where_of(episode) or None


class ExampleSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    item_id = OptionalText()
    answer = serializers.CharField(allow_null=True, help_text="The start of its answer at the step. Null if purged.")


class EpisodeDetailSerializer(EpisodeSerializer):
    in_common = serializers.SerializerMethodField(help_text="What else sets its items apart from the agent's others.")
    examples = serializers.SerializerMethodField(help_text="A normal item as `before`, and one of its own as `after`.")

    def get_in_common(self, episode: Episode) -> list[str]:
        return [each.sentence for each in comparing.in_common(episode)]

    @extend_schema_field(serializers.DictField(child=ExampleSerializer(allow_null=True)))
    def get_examples(self, episode: Episode) -> dict[str, Any]:
        examples = zip(("before", "after"), comparing.examples_of(episode), strict=True)
        return {name: item and _example(item, episode) for name, item in examples}


def _example(item: Item, episode: Episode) -> dict[str, Any]:
    answer = None if item.purged_at else json.dumps(comparing.shown_of(item, episode), ensure_ascii=False)
    return {"id": item.uuid, "item_id": item.item_id or None, "answer": answer and clip(answer, _EXAMPLE_CHARS)}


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
