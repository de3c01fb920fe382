from __future__ import annotations

from dataclasses import asdict

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.record import RECORD_VERSION
from papayya.ledger import audit, quota
from papayya.ledger.ingest import ingest
from papayya.ledger.models import Item
from papayya.ledger.serializers import AnyJson, OutcomeCounts
from papayya.site.api import ProjectViewSet, Strict


class Batch(Strict):
    version = serializers.IntegerField(default=RECORD_VERSION, min_value=1, max_value=RECORD_VERSION)
    items = serializers.ListField(child=AnyJson(allow_null=True), help_text="Records; see docs/records.md.")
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
        """Store a batch of records. It is safe to send again, and a rejected record costs no other."""
        batch = self.body(Batch)
        receipt = ingest(self.project, batch["items"], origin=batch["origin"])
        if batch["lost"]:
            audit.note(self.project, self.actor, "records.lost", "sdk", lost=batch["lost"])
        return Response(asdict(receipt))


class ProjectSerializer(serializers.Serializer):
    name = serializers.CharField()
    monthly_quota = serializers.IntegerField(allow_null=True)
    quota_remaining = serializers.IntegerField(allow_null=True)


class ProjectView(ProjectViewSet):
    scopes = {"show": "read"}

    @extend_schema(responses=ProjectSerializer)
    def show(self, request: Request) -> Response:
        """The key's project."""
        project = self.project
        left = quota.remaining(project)
        return Response({"name": project.name, "monthly_quota": project.monthly_quota, "quota_remaining": left})
