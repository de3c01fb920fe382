from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from papayya.core import money
from papayya.core.doubts import allowing
from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.ledger.serializers import AnyJson
from papayya.site.api.documents import Json
from papayya.site.api.views import OptionalText, Strict, Usd
from recovery.cohorts.terms import Terms
from replay.releases.admission.planning import SKIPS
from replay.releases.models import Member, Release
from replay.releases.results import delivery, reports

_RATE = re.compile(r"(\d{1,6}(?:\.\d{1,6})?)\s*/\s*([sm])", re.IGNORECASE)
_MOST_DOLLARS = 1_000_000
_NO_WORKER = "A sentence for each version that runs on a worker and has none connected."


def parse_rate(text: str) -> float:
    """Items a second."""
    found = _RATE.fullmatch(text.strip())
    if not found or float(found[1]) < 0.01:
        raise serializers.ValidationError("Write a rate such as 5/s or 120/m, of 0.01 or more.")
    return float(found[1]) / (60 if found[2].lower() == "m" else 1)


def parse_dollars(text: str) -> int:
    """Picodollars."""
    amount = text.strip().removeprefix("$")
    if not re.fullmatch(r"\d{0,7}\.?\d{1,12}", amount) or not 0 < Decimal(amount) <= _MOST_DOLLARS:
        raise serializers.ValidationError(f"Write dollars such as 25 or 0.50, above 0 and up to {_MOST_DOLLARS:,}.")
    return money.to_pico(Decimal(amount))


class Limits(Strict):
    terms = ("rate", "max_cost", "max_failures", "canary")
    rate = serializers.CharField(required=False, allow_null=True, help_text="Such as 5/s or 120/m. Null is no limit.")
    max_cost = serializers.CharField(required=False, allow_null=True, help_text="In dollars. Null is no limit.")
    max_failures = serializers.IntegerField(
        required=False, min_value=0, max_value=1_000_000, help_text="In a row: 20 unless given, and 0 is no limit."
    )

    def validate_rate(self, text: str | None) -> float | None:
        return None if text is None else parse_rate(text)

    def validate_max_cost(self, text: str | None) -> int | None:
        return None if text is None else parse_dollars(text)


class ReleaseRequest(Limits):
    preview = serializers.UUIDField()
    latest = serializers.BooleanField(required=False, help_text="Run on current versions, not on the original ones.")
    all = serializers.BooleanField(required=False, help_text="Needed when the preview's selection has no term.")
    versions = serializers.DictField(
        child=serializers.CharField(), required=False, help_text="With latest: refuse unless each agent is at this one."
    )
    include_superseded = serializers.BooleanField(required=False, help_text="Also items that a later ok item replaced.")
    reuse_recorded = serializers.BooleanField(required=False, help_text="Answer unchanged model calls from the source.")
    effects = serializers.ChoiceField(
        Release.Effects.values, required=False, help_text="With defer, steps marked as effects are left out."
    )
    canary = serializers.IntegerField(required=False, min_value=0, max_value=10_000)
    min_recovered = serializers.FloatField(required=False, min_value=0, max_value=1, help_text="0.8 unless given.")
    hold = serializers.BooleanField(required=False)
    allow_answers = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Answers that are right, though unlike healthy ones."
    )

    def validate_allow_answers(self, allowed: list[str]) -> list[str]:
        return allowing.checked(allowed)


class AgainRequest(Strict):
    include_cancelled = serializers.BooleanField(default=False, help_text="Also take the items that never ran.")


class ReviewRequest(Strict):
    decision = serializers.ChoiceField(["accept", "reject"])
    items = serializers.ListField(child=serializers.CharField(trim_whitespace=False), default=list, max_length=1000)
    all = serializers.BooleanField(default=False)

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if bool(data["items"]) == data["all"]:
            raise Refused(Message("Either name the items to review, or take every one with ", term("all", True), "."))
        return data


class VersionSerializer(serializers.Serializer):
    agent = serializers.CharField()
    version = serializers.CharField()
    current = serializers.CharField(allow_null=True)
    items = serializers.IntegerField()
    retried = serializers.IntegerField(default=0, help_text="Those of them that first ran on this same version.")


class WithSkips(serializers.Serializer):
    preview = serializers.UUIDField(source="preview.uuid")
    cohort_total = serializers.IntegerField(source="preview.total")
    versions = VersionSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())

    def get_fields(self) -> Any:
        skips = {f"skipped_{c}": serializers.IntegerField(source=f"skipped.{c}", default=0) for c in SKIPS}
        return super().get_fields() | skips


class PlanSerializer(WithSkips):
    release = OptionalText(source="existing", help_text="The release that this preview already has.")
    releasable = serializers.IntegerField()
    effect_steps = serializers.ListField(child=serializers.CharField(), help_text="The labels of the agents' effects.")
    no_worker = serializers.ListField(child=serializers.CharField(), help_text=_NO_WORKER)
    quota_remaining = serializers.IntegerField(allow_null=True)
    estimated_cost_usd = Usd(source="estimated_cost")
    unpriced = serializers.IntegerField()


class ReuseSerializer(serializers.Serializer):
    calls = serializers.IntegerField(help_text="Model calls that were answered from the sources.")
    saved_usd = Usd(source="saved")
    unpriced = serializers.IntegerField(help_text="Items with such a call that has no price.")


class AppliedSerializer(serializers.Serializer):
    not_applied = serializers.IntegerField(help_text="Recovered, and waiting in the results feed.")
    applied = serializers.IntegerField()
    superseded = serializers.IntegerField(help_text="Recovered, and withheld because a later item is ok.")


class ReleaseSerializer(WithSkips):
    id = serializers.UUIDField(source="uuid")
    state = serializers.ChoiceField(Release.State.values)
    pause_code = OptionalText()
    pause_reason = OptionalText()
    selection = Terms(source="preview.terms")
    released = serializers.IntegerField()
    pending = serializers.IntegerField()
    superseded_at_start = serializers.IntegerField(help_text="Counted in `skipped_superseded`, and as cancelled.")
    latest = serializers.BooleanField()
    include_superseded = serializers.BooleanField()
    reuse_recorded = serializers.BooleanField()
    effects = serializers.ChoiceField(Release.Effects.values)
    canary = serializers.IntegerField()
    min_recovered = serializers.FloatField()
    hold = serializers.BooleanField()
    rate_per_second = serializers.FloatField(source="rate", allow_null=True)
    max_cost_usd = Usd(source="max_cost")
    max_failures = serializers.IntegerField()
    created_by = serializers.CharField()
    created_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)
    counts = serializers.SerializerMethodField()
    before_cost_usd = Usd(source="costs.before_cost")
    after_cost_usd = Usd(source="costs.after_cost")
    before_unpriced = serializers.IntegerField(source="costs.before_unpriced")
    unpriced = serializers.IntegerField(source="costs.unpriced", help_text="Re-drives with a call that has no price.")
    reuse = ReuseSerializer()
    feed = AppliedSerializer()
    no_worker = serializers.ListField(child=serializers.CharField(), help_text=_NO_WORKER)

    @extend_schema_field(Json(dict.fromkeys(Member.Verdict.values, int)))
    def get_counts(self, release: Release) -> dict[str, int]:
        return reports.verdict_counts(release)

    def to_representation(self, release: Any) -> Any:
        release.costs, release.reuse = reports.costs(release), reports.reuse(release)
        release.feed, release.no_worker = delivery.progress(release), reports.no_worker(release)
        release.superseded_at_start = reports.overtaken(release)
        return super().to_representation(release)


class ProgressSerializer(serializers.Serializer):
    state = serializers.ChoiceField(Release.State.values)
    released = serializers.IntegerField()
    pending = serializers.IntegerField()
    no_worker = serializers.ListField(child=serializers.CharField(), help_text=_NO_WORKER)


class MemberSerializer(serializers.Serializer):
    source = serializers.UUIDField(source="source.uuid")  # type: ignore[assignment]
    redrive = serializers.UUIDField(source="redrive.uuid")
    item_id = OptionalText(source="source.item_id")
    tenant = OptionalText(source="source.tenant")
    agent = serializers.CharField(source="redrive.agent.name")
    version = serializers.CharField(source="redrive.version.name")
    verdict = serializers.ChoiceField(Member.Verdict.values)
    reason = OptionalText()
    before_outcome = serializers.CharField()
    after_outcome = OptionalText()
    before_cost_usd = Usd(source="before_cost")
    after_cost_usd = Usd(source="after_cost")
    reused_calls = serializers.IntegerField(source="reused")
    saved_usd = Usd(source="saved")
    applied_at = serializers.DateTimeField(allow_null=True)


class StepDiffSerializer(serializers.Serializer):
    label = serializers.CharField()  # type: ignore[assignment]
    change = serializers.ChoiceField(["added", "dropped", "changed", "same"])
    reused = serializers.BooleanField(required=False, help_text="It was answered from the source.")
    deferred = serializers.BooleanField(required=False, help_text="It is an effect, and was left out.")
    before = AnyJson(required=False)
    after = AnyJson(required=False)
    changes = Json([{"path": str, "before?": Any, "after?": Any}])
    total = serializers.IntegerField(help_text="All the changes, listed or not.")


class MemberDiffSerializer(MemberSerializer):
    purged = serializers.BooleanField(help_text="Its values are gone, and it has no steps.")
    steps = serializers.SerializerMethodField()

    @extend_schema_field(StepDiffSerializer(many=True))
    def get_steps(self, member: Member) -> Any:
        return reports.step_diff(member)


class PathChangeSerializer(serializers.Serializer):
    step = serializers.CharField()
    path = serializers.CharField(allow_blank=True)
    change = serializers.ChoiceField(["added", "dropped", "changed"])
    items = serializers.IntegerField()


class RollUpSerializer(serializers.Serializer):
    of = serializers.IntegerField(help_text="The items that have run.")
    changes = PathChangeSerializer(many=True)
    total = serializers.IntegerField(help_text="All the paths that changed, listed or not.")
    undercounted = serializers.IntegerField(help_text="Items with more changes than were counted.")
