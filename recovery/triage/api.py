from __future__ import annotations

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.ledger.lookup import find_item
from papayya.ledger.models import Item
from papayya.ledger.serializers import ItemDetailSerializer, ItemSerializer, for_detail, for_listing
from papayya.site.api.pagination import Pages
from papayya.site.api.views import ProjectViewSet, Strict
from recovery.cohorts import where
from recovery.cohorts.filters import CohortFilter
from recovery.cohorts.selection import is_unbounded, read_terms, select
from recovery.cohorts.terms import Terms, in_query
from recovery.triage import actions
from signals.flags import flagged_among

REFERENCE = OpenApiParameter("id", str, "path", description="Our id, a unique prefix of it, or the user's item_id.")


class SelectedItem(ItemSerializer):
    flagged = serializers.BooleanField(help_text="Someone called it bad, or corrected it.")


class NotedPages(Pages):
    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page = super().get_paginated_response_schema(schema)
        page["properties"]["unsearchable"] = {"type": "integer", "nullable": True, "description": "On the first page."}
        page["properties"]["notes"] = {"type": "array", "items": {"type": "string"}}
        return page


class _Listing(ProjectViewSet):
    queryset = Item.objects.all()
    serializer_class = SelectedItem
    filterset_class = CohortFilter
    pagination_class = NotedPages
    is_feed = False

    def list(self, request: Request) -> Response:
        cohort = select(self.project, in_query(request), feed=self.is_feed)
        page: Any = self.paginate_queryset(for_listing(cohort.items))
        flagged = flagged_among(self.project, [item.pk for item in page])
        for item in page:
            item.flagged = item.pk in flagged
        response = self.get_paginated_response(SelectedItem(page, many=True).data)
        unsearchable = None if "cursor" in request.query_params else cohort.unsearchable_count
        said = where.notes_on(self.project, cohort.terms.get("where", ""), unsearchable or 0, len(page))
        response.data |= {"unsearchable": unsearchable, "notes": cohort.notes + said}
        return response


class ItemView(_Listing):
    """The items that a selection holds now. Browsing saves nothing."""

    lookup_value_converter = "path"
    scopes = {"list": "read", "retrieve": "read"}

    @extend_schema(parameters=[REFERENCE], responses=ItemDetailSerializer)
    def retrieve(self, request: Request, id: str) -> Response:
        """One item, with its whole record."""
        item = for_detail(self.get_queryset()).get(pk=find_item(self.project, id).pk)
        return Response(ItemDetailSerializer(item).data)


class TriageRequest(Strict):
    action = serializers.ChoiceField(list(actions.ACTIONS))
    items = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False), required=False, min_length=1, max_length=limits.BATCH_ITEMS
    )
    selection = Terms(required=False)
    all = serializers.BooleanField(default=False, help_text="Needed for a selection with no term.")


class Triaged(serializers.Serializer):
    selected = serializers.IntegerField()
    changed = serializers.IntegerField()


class TriageView(_Listing):
    """The triage feed: what is not ok or is flagged, and not yet triaged, re-drives included."""

    scopes = {"list": "read", "create": "operate"}
    is_feed = True

    @extend_schema(request=TriageRequest, responses={200: Triaged})
    def create(self, request: Request) -> Response:
        """Acknowledge, dismiss or reopen the named items, or those of a selection."""
        body = self.body(TriageRequest)
        terms = {name: value for name, value in body.get("selection", {}).items() if value is not None}
        if "items" in body:
            if terms:
                raise Refused("Name items or give a selection, not both.")
            items = self.get_queryset().filter(pk__in=[find_item(self.project, id).pk for id in body["items"]])
        elif is_unbounded(read_terms(terms)) and not body["all"]:
            narrow = Message("Name items, or give a term such as ", term("agent"))
            raise Refused(Message(narrow, ". To take the whole feed, use ", term("all", True), "."), code="unbounded")
        else:
            reopening = body["action"] == "reopen" and "preview" not in terms
            items = actions.feed(self.project, terms | {"include_triaged": True} if reopening else terms)
        selected = items.count()
        changed = actions.triage(self.project, items, body["action"], actor=self.actor)
        return Response({"selected": selected, "changed": changed})
