from __future__ import annotations

import json
from itertools import accumulate
from typing import Any

from django.db.models import F
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core import limits
from papayya.core.findings import RESULTS
from papayya.core.text import identifier
from papayya.ledger.lots import LOTS, lot
from papayya.ledger.models import Check, ItemRecord, Sequence
from papayya.ledger.serializers import AnyJson
from papayya.site.admin.display import url_of
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict, Usd
from recovery.checks import findings, reports
from recovery.cohorts.terms import Terms

_PAGE_CHARS = 8 * limits.MIB


class Named(Strict):
    name = serializers.CharField(trim_whitespace=False)
    version = serializers.RegexField(r"^[\w.-]{1,64}\Z")

    def validate_name(self, name: str) -> str:
        return identifier(name, "name")


class CheckRegistration(Named):
    question = serializers.CharField(default="", allow_blank=True, help_text="A judge's.")
    watch = serializers.BooleanField(default=False, help_text="Note where watching begins, the first time.")


class CheckRegistered(serializers.Serializer):
    watched_after = serializers.IntegerField(allow_null=True, help_text="The `after` at which to watch from.")


class UnjudgedRequest(Named):
    selection = Terms(default=dict)
    after = serializers.IntegerField(default=0, min_value=0, max_value=2**53, help_text="The last page's `next`.")
    limit = serializers.IntegerField(default=100, min_value=0, max_value=limits.BATCH_ITEMS)
    share = serializers.FloatField(
        default=1, min_value=0, max_value=1, help_text="Only this share, the same each time."
    )
    scattered = serializers.BooleanField(
        default=False, help_text="In no order of time, for a sample. It has no `next`."
    )
    retry_errors = serializers.BooleanField(default=False)
    total = serializers.BooleanField(default=False)


class ItemToJudge(serializers.Serializer):
    id = serializers.UUIDField()
    item_id = OptionalText()
    record = AnyJson()


class Unjudged(serializers.Serializer):
    items = ItemToJudge(many=True)
    next = serializers.IntegerField()
    total = serializers.IntegerField(allow_null=True)


class FindingSent(Strict):
    item = serializers.UUIDField()
    result = serializers.ChoiceField(RESULTS)
    reason = serializers.CharField(default="", allow_blank=True)
    calls = serializers.ListField(child=AnyJson(), default=list, help_text="Each as a record's `llm`.")


class FindingsRequest(Named):
    findings = serializers.ListField(child=FindingSent(), max_length=limits.BATCH_ITEMS)
    watched = serializers.BooleanField(default=False, help_text="They were made as the items arrived.")


class Stored(serializers.Serializer):
    stored = serializers.IntegerField()
    cost_usd = Usd(source="cost")
    unpriced = serializers.IntegerField()


class CheckTotals(serializers.Serializer):
    version = serializers.CharField()
    question = OptionalText()
    created_at = serializers.DateTimeField()
    checked = serializers.IntegerField()
    found = serializers.IntegerField()
    errors = serializers.IntegerField()  # type: ignore[assignment]
    unreadable = serializers.IntegerField()
    rate = serializers.FloatField(allow_null=True)
    calls = serializers.IntegerField()
    cost_usd = Usd(source="cost")
    unpriced = serializers.IntegerField()


class Coverage(serializers.Serializer):
    agent = serializers.CharField()
    items = serializers.IntegerField()
    checked = serializers.IntegerField()
    found = serializers.IntegerField()


class Disagreement(serializers.Serializer):
    id = serializers.UUIDField()
    item_id = OptionalText()
    people = serializers.ChoiceField(["flagged", "approved"])
    reason = OptionalText()


class Agreement(serializers.Serializer):
    flagged_found = serializers.IntegerField()
    flagged_passed = serializers.IntegerField()
    approved_found = serializers.IntegerField()
    approved_passed = serializers.IntegerField()
    disagreements = Disagreement(many=True)


class CheckSerializer(serializers.Serializer):
    name = serializers.CharField()
    current = CheckTotals(source="totals")
    page = serializers.CharField(help_text="The path of its page in the admin.")

    def to_representation(self, check: Any) -> Any:
        check.totals, check.page = reports.totals(check.current), url_of(check)
        return super().to_representation(check)


class CheckDetail(CheckSerializer):
    coverage = Coverage(many=True)
    agreement = Agreement(allow_null=True)


class CheckView(mixins.ListModelMixin, ProjectViewSet):
    """The checks that have been run, each with the totals of its current version."""

    queryset = Check.objects.exclude(current=None).select_related("current")
    serializer_class = CheckSerializer
    page_order = "name"
    lookup_url_kwarg, lookup_value_converter = "name", "path"
    scopes = {"list": "read", "retrieve": "read", "create": "operate"}

    @extend_schema(request=CheckRegistration, responses={200: CheckRegistered})
    def create(self, request: Request) -> Response:
        """Register a version of a check. From now on, `check:NAME` selects by its findings."""
        return Response(
            CheckRegistered(findings.register(self.project, actor=self.actor, **self.body(CheckRegistration))).data
        )

    @extend_schema(responses=CheckDetail)
    def retrieve(self, request: Request, name: str) -> Response:
        """One check, with its coverage and its agreement with people."""
        check: Any = findings.find_check(self.project, name)
        check.coverage, check.agreement = reports.coverage(check.current), reports.agreement(check)
        return Response(CheckDetail(check).data)


class FindingView(ProjectViewSet):
    scopes = {"unjudged": "read", "create": "operate"}

    @extend_schema(request=FindingsRequest, responses={200: Stored})
    def create(self, request: Request) -> Response:
        """Store findings. An item keeps its first one from each version of a check, unless that was an error."""
        body = self.body(FindingsRequest)
        version = findings.find_version(self.project, body["name"], body["version"])
        sent = {finding["item"]: finding for finding in body["findings"]}
        keys = self.project.items.filter(uuid__among=sent).values_list("pk", "uuid")
        rows = findings.store(self.project, version, {pk: sent[id] for pk, id in keys}, watched=body["watched"])
        costs = [row.cost for row in rows if row.cost is not None]
        totals = {
            "stored": len(rows),
            "cost": sum(costs) if costs else None,
            "unpriced": sum(row.unpriced for row in rows),
        }
        return Response(Stored(totals).data)

    @extend_schema(request=UnjudgedRequest, responses={200: Unjudged})
    @action(detail=False, methods=["post"])
    def unjudged(self, request: Request) -> HttpResponse:
        """The next items of a selection, at any outcome, that a version of a check has not judged."""
        body = self.body(UnjudgedRequest)
        version = findings.find_version(self.project, body["name"], body["version"])
        last = Sequence.objects.filter(project=self.project).values_list("last", flat=True).first() or 0
        items = findings.unjudged(self.project, version, body["selection"], retry_errors=body["retry_errors"])
        items = items.filter(sequence__gt=body["after"], sequence__lte=last).alias(lot=lot())
        items = items.filter(lot__lt=int(LOTS * body["share"])) if body["share"] < 1 else items
        ordered = items.order_by(F("lot") if body["scattered"] else "sequence")
        rows = list(ordered.values_list("pk", "uuid", "item_id", "sequence", "record__size")[: body["limit"]])
        page = _fitting(rows)
        records = ItemRecord.objects.in_bulk([row[0] for row in page])
        listed = (
            f'{{"id":"{id}","item_id":{json.dumps(name or None)},"record":{records[pk].body}}}'
            for pk, id, name, *_ in page
            if pk in records
        )
        after = (
            body["after"] if body["scattered"] else page[-1][3] if page else last if body["limit"] else body["after"]
        )
        total = json.dumps(items.count() if body["total"] else None)
        return HttpResponse(f'{{"items":[{",".join(listed)}],"next":{after},"total":{total}}}', "application/json")


def _fitting(rows: list[Any]) -> list[Any]:
    """The first of them, and as many more as make a page of moderate size."""
    sizes = accumulate(row[-1] or _PAGE_CHARS // 100 for row in rows)
    return rows[: max(sum(size <= _PAGE_CHARS for size in sizes), 1)]
