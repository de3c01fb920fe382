from __future__ import annotations

from typing import Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.verdicts import Symptom
from papayya.ledger.serializers import ItemSerializer, for_listing
from papayya.site.api.documents import Json
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict, Usd
from recovery.cohorts.terms import Terms
from recovery.standing import Standing
from replay.cases import actions, counts, report
from replay.cases.models import Case
from replay.cases.summary import Summary
from replay.cases.watching import catch_up


class NewCase(Strict):
    title = serializers.CharField()
    selection = Terms(default=dict)
    owner = serializers.CharField(default=None, allow_null=True, help_text="By default, whoever opens it.")


class CaseNote(Strict):
    text = serializers.CharField(max_length=actions.MOST_TEXT)


class Assignment(Strict):
    owner = serializers.CharField()


class Resolution(Strict):
    terms = ("version", "reason")
    version = serializers.CharField(default=None, allow_null=True, help_text="By default, each agent's current one.")
    reason = serializers.CharField(
        default="", allow_blank=True, max_length=actions.MOST_TEXT, help_text="Needed while items are outstanding."
    )


class CaseCounts(serializers.Serializer):
    affected = serializers.IntegerField()
    recovered = serializers.IntegerField()
    dismissed = serializers.IntegerField()
    outstanding = serializers.IntegerField()
    in_release = serializers.IntegerField(help_text="Outstanding, with a re-drive that has not run yet.")
    in_review = serializers.IntegerField(help_text="Outstanding, with a re-drive that needs review.")
    cost_usd = Usd(source="cost", help_text="Of the affected items.")
    redrive_cost_usd = Usd(source="redrive_cost")
    unpriced = serializers.IntegerField(help_text="Items and re-drives with a call that has no price.")


class TenantCounts(CaseCounts):
    tenant = OptionalText()


class FixedIn(serializers.Serializer):
    agent = serializers.CharField()
    version = OptionalText()
    seen = serializers.BooleanField(help_text="Whether that version was known when the case was resolved.")


class CaseSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="case.uuid")
    title = serializers.CharField(source="case.title")
    state = serializers.ChoiceField(Case.State.values, source="case.state")
    owner = serializers.CharField(source="case.owner")
    selection = Terms(source="case.terms")
    symptom = Json(Symptom, source="case.symptom", allow_null=True)
    onset_at = serializers.DateTimeField(source="case.onset_at", allow_null=True)
    created_at = serializers.DateTimeField(source="case.created_at")
    resolved_at = serializers.DateTimeField(source="case.resolved_at", allow_null=True, help_text="The latest time.")
    fixed_in = FixedIn(many=True)
    ordinary_rate = serializers.FloatField(source="case.ordinary_rate", help_text="Of matches before the onset.")
    purged = serializers.IntegerField(help_text="Affected items that are gone, and are in no other count.")

    def get_fields(self) -> Any:
        totals = CaseCounts().get_fields()
        for name, field in totals.items():
            field.source = f"total.{field.source or name}"
        return super().get_fields() | totals


class Blocked(serializers.Serializer):
    cause = serializers.CharField()
    why = serializers.CharField()
    items = serializers.IntegerField()


class TimelineEntry(serializers.Serializer):
    at = serializers.DateTimeField()
    kind = serializers.CharField()
    text = serializers.CharField()
    actor = OptionalText()


class CaseDetail(CaseSerializer):
    definition = serializers.CharField()
    watch = serializers.CharField(help_text="What would make it regress.")
    tenants = TenantCounts(many=True, help_text=f"The {counts.MOST_TENANTS} with the most outstanding.")
    tenant_count = serializers.IntegerField()
    blocked = Blocked(many=True, help_text="The outstanding items that cannot be re-driven, by cause.")
    timeline = TimelineEntry(many=True)


class AffectedItem(ItemSerializer):
    standing = serializers.ChoiceField([word.value for word in Standing])
    obstacle = OptionalText(help_text="Why it cannot be re-driven, as in a release's `skipped_…`.")


class CaseQuery(serializers.Serializer):
    state = serializers.ChoiceField(Case.State.values, required=False)


class AffectedQuery(serializers.Serializer):
    blocked = serializers.BooleanField(default=False, help_text="Only those that cannot be re-driven.")


class CaseView(ProjectViewSet):
    scopes = dict.fromkeys(("list", "retrieve", "items", "report"), "read") | dict.fromkeys(
        ("create", "note", "assign", "resolve", "reopen"), "operate"
    )
    queryset = Case.objects.select_related("project")
    query_serializers = {"list": CaseQuery, "items": AffectedQuery}
    paged_actions = ("list", "items")
    filter_backends = ()

    @extend_schema(responses=CaseSerializer(many=True))
    def list(self, request: Request) -> Response:
        """Cases, newest first, with the items that they had at the last scan."""
        page: Any = self.paginate_queryset(self.get_queryset().filter(**self.query()))
        return self.get_paginated_response(CaseSerializer([Summary(case) for case in page], many=True).data)

    @extend_schema(request=NewCase, responses={201: CaseDetail})
    def create(self, request: Request) -> Response:
        """Open a case on a selection. It takes in the items that match from now on too."""
        return _shown(actions.open_case(self.project, actor=self.actor, **self.body(NewCase)), 201)

    @extend_schema(responses=CaseDetail)
    def retrieve(self, request: Request, id: str) -> Response:
        """One case, by its id or a unique prefix of it, with its counts and its timeline."""
        return _shown(self._case(id))

    @extend_schema(responses=AffectedItem(many=True))
    @action(detail=True)
    def items(self, request: Request, id: str) -> Response:
        """The affected items, and where each stands."""
        items = counts.with_obstacle(self._case(id))
        page = self.paginate_queryset(for_listing(items.exclude(obstacle="") if self.query()["blocked"] else items))
        return self.get_paginated_response(AffectedItem(page, many=True).data)

    @extend_schema(responses={(200, "text/markdown"): OpenApiTypes.STR})
    @action(detail=True)
    def report(self, request: Request, id: str) -> HttpResponse:
        """The case as Markdown."""
        return report.response(self._case(id))

    @extend_schema(request=CaseNote, responses=CaseDetail)
    @action(detail=True, methods=["post"])
    def note(self, request: Request, id: str) -> Response:
        """Add a note to the timeline."""
        return _shown(actions.note(self._case(id), actor=self.actor, **self.body(CaseNote)))

    @extend_schema(request=Assignment, responses=CaseDetail)
    @action(detail=True, methods=["post"])
    def assign(self, request: Request, id: str) -> Response:
        """Give the case another owner."""
        return _shown(actions.assign(self._case(id), actor=self.actor, **self.body(Assignment)))

    @extend_schema(request=Resolution, responses=CaseDetail)
    @action(detail=True, methods=["post"])
    def resolve(self, request: Request, id: str) -> Response:
        """Say that the fault is fixed from a version on. Every scan then watches for it to come back."""
        return _shown(actions.resolve(self._case(id), actor=self.actor, **self.body(Resolution)))

    @extend_schema(request=None, responses=CaseDetail)
    @action(detail=True, methods=["post"])
    def reopen(self, request: Request, id: str) -> Response:
        """Open a resolved case again."""
        return _shown(actions.reopen(self._case(id), actor=self.actor))

    def _case(self, id: str) -> Case:
        return catch_up(actions.find_case(self.project, id))


def _shown(case: Case, status: int = 200) -> Response:
    return Response(CaseDetail(Summary(case)).data, status=status)
