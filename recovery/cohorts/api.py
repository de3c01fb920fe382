from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any
from uuid import UUID

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core import jsontext
from papayya.core.messages import worded
from papayya.core.verdicts import Symptom
from papayya.ledger.models import Item
from papayya.ledger.serializers import ItemSerializer, for_listing
from papayya.site.api.documents import Json
from papayya.site.api.views import ProjectViewSet, Strict
from recovery.cohorts.contrast import in_common
from recovery.cohorts.fixtures import fixtures_of, profile_files, sample_of
from recovery.cohorts.guards import guards_of
from recovery.cohorts.previews import note_pull, reuse_preview, save_preview
from recovery.cohorts.selection import find_preview, select
from recovery.cohorts.terms import SAVED_TERMS, Terms
from recovery.models import Preview

MOST_FIXTURES, MOST_GUARDS = 100_000, 10_000
_LISTED_AT_ONCE = 500


class PreviewRequest(Strict):
    selection = Terms(default=dict)
    reuse = serializers.BooleanField(
        default=False, help_text="For a probe or an episode: hold nothing that its latest preview lacked."
    )


class Note(serializers.CharField):
    def to_representation(self, value: Any) -> str:
        return worded(value)


class PreviewSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    selection = Json(SAVED_TERMS, source="terms", help_text="The terms that it was saved with.")
    symptom = Json(Symptom, allow_null=True)
    total = serializers.IntegerField()
    unsearchable = serializers.IntegerField(help_text="Items of which it could not be told whether they belong.")
    notes = serializers.ListField(child=Note())
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)


class SampleQuery(serializers.Serializer):
    limit = serializers.IntegerField(default=100, min_value=1, max_value=MOST_FIXTURES)
    guards = serializers.IntegerField(default=0, min_value=0, max_value=MOST_GUARDS, help_text="Healthy items to add.")


class Sample(serializers.Serializer):
    members = ItemSerializer(many=True)
    guards = ItemSerializer(many=True)


class ContrastSerializer(serializers.Serializer):
    feature = serializers.CharField()
    share = serializers.FloatField(help_text="Of the members.")
    others = serializers.FloatField(help_text="The share of the other items in the window.")
    sampled = serializers.BooleanField(help_text="The shares are of a sample, as there are thousands of items.")
    sentence = serializers.CharField()


class ProfileFile(serializers.Serializer):
    name = serializers.CharField()
    text = serializers.CharField()


class Profiles(serializers.Serializer):
    files = ProfileFile(many=True)


class Common(serializers.Serializer):
    in_common = ContrastSerializer(many=True)


class PreviewView(ProjectViewSet):
    lookup_value_converter = "uuid"
    scopes = dict.fromkeys(("create", "retrieve", "sample", "fixtures", "profiles", "common"), "read")
    query_serializers = {"sample": SampleQuery, "fixtures": SampleQuery}

    @extend_schema(request=PreviewRequest, responses={201: PreviewSerializer})
    def create(self, request: Request) -> Response:
        """Save the whole membership of a selection. `GET /items/?preview=` lists it."""
        body = self.body(PreviewRequest)
        save = reuse_preview if body["reuse"] else save_preview
        preview = save(select(self.project, body["selection"]), actor=self.actor)
        return Response(PreviewSerializer(preview).data, status=201)

    @extend_schema(responses=PreviewSerializer)
    def retrieve(self, request: Request, id: UUID) -> Response:
        """One saved preview, with its terms and its total."""
        return Response(PreviewSerializer(find_preview(self.project, id)).data)

    @extend_schema(responses=Sample)
    @action(detail=True)
    def sample(self, request: Request, id: UUID) -> HttpResponse:
        """The members that `fixtures` gives at the same limit, spread over tenants and reasons."""
        _, members, guards = self._drawn(id)
        body = f'{{"members":[{",".join(_listed(members))}],"guards":[{",".join(_listed(guards))}]}}'
        return HttpResponse(body, content_type="application/json")

    @extend_schema(responses={(200, "application/x-ndjson"): OpenApiTypes.STR})
    @action(detail=True)
    def fixtures(self, request: Request, id: UUID) -> StreamingHttpResponse:
        """One fixture a line."""
        preview, members, guards = self._drawn(id)
        note_pull(preview, actor=self.actor)
        fixtures = chain(fixtures_of(preview, members), fixtures_of(preview, guards, guard=True))
        lines = (jsontext.dumps(fixture) + "\n" for fixture in fixtures)
        return StreamingHttpResponse(lines, content_type="application/x-ndjson")

    @extend_schema(responses=Profiles)
    @action(detail=True)
    def profiles(self, request: Request, id: UUID) -> Response:
        """What each agent's healthy answers are like, to be saved beside the fixtures. They hold no value."""
        files = profile_files(find_preview(self.project, id))
        return Response(
            {"files": [{"name": name, "text": json.dumps(one, indent=2) + "\n"} for name, one in files.items()]}
        )

    @extend_schema(responses=Common)
    @action(detail=True)
    def common(self, request: Request, id: UUID) -> Response:
        """What sets the members apart from the other items in the window: version, model, tenant, tags or input."""
        preview = find_preview(self.project, id)
        return Response(Common({"in_common": in_common(self.project, preview.items, preview.terms)}).data)

    def _drawn(self, id: UUID) -> tuple[Preview, list[int], list[int]]:
        preview, query = find_preview(self.project, id), self.query()
        return preview, sample_of(preview, query["limit"]), guards_of(preview, query["guards"])


def _listed(keys: list[int]) -> Iterator[str]:
    """As JSON, which takes a fraction of the memory that the objects do."""
    describe = ItemSerializer().to_representation
    for start in range(0, len(keys), _LISTED_AT_ONCE):
        items = for_listing(Item.objects.filter(pk__in=keys[start : start + _LISTED_AT_ONCE])).order_by("pk")
        yield from (jsontext.dumps(describe(item)) for item in items)
