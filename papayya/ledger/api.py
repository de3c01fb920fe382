from __future__ import annotations

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.record import RECORD_VERSION
from papayya.ledger import audit, quota
from papayya.ledger.costs import rates
from papayya.ledger.models import Item, Rate
from papayya.ledger.recording.ingest import ingest
from papayya.ledger.serializers import NEW_RECORD, OutcomeCounts
from papayya.site.api.documents import Json
from papayya.site.api.views import ProjectViewSet, Strict


class Batch(Strict):
    version = serializers.IntegerField(default=RECORD_VERSION, min_value=1, max_value=RECORD_VERSION)
    items = serializers.ListField(child=Json(NEW_RECORD, allow_null=True), help_text="Records; see docs/records.md.")
    origin = serializers.ChoiceField([Item.Origin.SDK.value, Item.Origin.IMPORT.value], default=Item.Origin.SDK.value)
    lost = serializers.IntegerField(
        default=0, min_value=0, max_value=2**53, help_text="Records that the sender had to drop."
    )


class Rejection(serializers.Serializer):
    index = serializers.IntegerField()
    id = serializers.CharField(allow_null=True, allow_blank=True)
    code = serializers.CharField()
    message = serializers.CharField()


class ReceiptSerializer(serializers.Serializer):
    stored = serializers.IntegerField()
    duplicates = serializers.IntegerField()
    rejected = Rejection(many=True)
    counts = OutcomeCounts()


class IngestView(ProjectViewSet):
    scopes = {"create": "record"}

    @extend_schema(request=Batch, responses={200: ReceiptSerializer})
    def create(self, request: Request) -> Response:
        """Store a batch of records. It is safe to send again, and one rejected record does not stop the others."""
        batch = self.body(Batch)
        receipt = ingest(self.project, batch["items"], origin=batch["origin"])
        if batch["lost"]:
            audit.note(self.project, self.actor, "records.lost", "sdk", lost=batch["lost"])
        return Response(asdict(receipt))


class ProjectSerializer(serializers.Serializer):
    name = serializers.CharField()
    monthly_quota = serializers.IntegerField(allow_null=True)
    quota_remaining = serializers.IntegerField(allow_null=True)
    repricing = serializers.BooleanField(help_text="Stored items are still catching up with the rate card.")


class ProjectView(ProjectViewSet):
    scopes = {"show": "read"}

    @extend_schema(responses=ProjectSerializer)
    @action(detail=False, url_path="project")
    def show(self, request: Request) -> Response:
        """The key's project."""
        project = self.project
        state = {"quota_remaining": quota.remaining(project), "repricing": project.repricing_set.exists()}
        return Response({"name": project.name, "monthly_quota": project.monthly_quota, **state})


def _price(**options: Any) -> serializers.DecimalField:
    help_text = "Dollars for a million tokens."
    return serializers.DecimalField(12, 6, min_value=0, normalize_output=True, help_text=help_text, **options)


class RateSerializer(Strict):
    model = serializers.CharField(max_length=255)
    input = _price()
    output = _price()
    cached_input = _price(required=False, allow_null=True)
    cache_write = _price(required=False, allow_null=True)


class RateView(mixins.ListModelMixin, ProjectViewSet):
    """The project's rate card. A model that it lacks is priced from genai-prices, or not at all."""

    lookup_url_kwarg, lookup_value_converter = "model", "path"
    scopes = {"list": "read", "create": "operate", "destroy": "operate"}
    queryset = Rate.objects.all()
    serializer_class = RateSerializer
    page_order = "model"

    @extend_schema(responses={200: RateSerializer})
    def create(self, request: Request) -> Response:
        """Add or replace a model's line, and reprice its stored calls."""
        rate = rates.set_rate(self.project, actor=self.actor, **self.body(RateSerializer))
        return Response(RateSerializer(rate).data)

    def destroy(self, request: Request, model: str) -> Response:
        """Remove a model's line, and reprice its stored calls."""
        rates.remove_rate(self.project, model, actor=self.actor)
        return Response(status=204)
