"""Each route translates, calls the operation that our own API calls, and translates back."""

from __future__ import annotations

import uuid
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.errors import Refused, not_found
from papayya.intake.published import documents, incoming, outgoing
from papayya.intake.published.incoming import MOST_MEMBERS, PublishedCheckpoint, PublishedEnding, PublishedStart
from papayya.ledger.lookup import find_item, with_prefix
from papayya.ledger.models import Item
from papayya.ledger.recording.ingest import ingest
from papayya.ledger.serializers import for_detail, for_listing
from papayya.site.api.schema import Schema
from papayya.site.api.views import ProjectViewSet
from recovery.cohorts.previews import save_preview
from recovery.cohorts.selection import select
from recovery.probes.search import search_like
from replay.releases.admission.admit import release_preview
from replay.releases.admission.options import Options
from signals.api import SignalRequest
from signals.recording import record_signal

_GONE = (Item.State.STAGED, Item.State.PURGED)
_NAMES = ("agent", "item_id", "partition_key")
_SCOPES = {
    **dict.fromkeys(("start", "checkpoint", "end", "signal"), "record"),
    **dict.fromkeys(("run", "checkpoints", "projects", "cohort", "like"), "read"),
    "replay": "operate",
}


class _Schema(Schema):
    def get_operation_id(self) -> str:
        return f"published_{self.view.action}"  # type: ignore[attr-defined]

    def get_tags(self) -> list[str]:
        return ["published"]


class PublishedView(ProjectViewSet):
    scopes = _SCOPES
    query_serializers = {"cohort": incoming.CohortQuery, "like": incoming.LikeQuery, "replay": incoming.ReplayQuery}
    pagination_class = None
    schema = _Schema()

    @extend_schema(request=PublishedStart, responses={201: documents.RUN})
    @action(detail=False, methods=["post"], url_path="durable/runs")
    def start(self, request: Request) -> Response:
        """Published client: begin an item."""
        record = PublishedStart.record(self.body(PublishedStart))
        self._record(record)
        return Response(outgoing.run_of(self._item(record["id"], whole=True)), status=201)

    @extend_schema(request=PublishedCheckpoint, responses={201: documents.SAVED})
    @action(detail=False, methods=["post"], url_path="durable/runs/<uuid:id>/checkpoints")
    def checkpoint(self, request: Request, id: uuid.UUID) -> Response:
        """Published client: add a step to an item."""
        item = self._item(id)
        self._record(PublishedCheckpoint.record(self.body(PublishedCheckpoint), _about(item)))
        return Response({"run_id": id, "run_status": outgoing.status_of(item)}, status=201)

    @extend_schema(request=PublishedEnding, responses=documents.ENDED)
    @action(detail=False, methods=["patch"], url_path="durable/runs/<uuid:id>")
    def end(self, request: Request, id: uuid.UUID) -> Response:
        """Published client: finish an item."""
        self._record(PublishedEnding.record(self.body(PublishedEnding), _about(self._item(id))))
        return Response({"run_id": id, "status": outgoing.status_of(self._item(id))})

    @extend_schema(responses=documents.RUN)
    @end.mapping.get
    def run(self, request: Request, id: uuid.UUID) -> Response:
        """Published client: one item, with its steps."""
        return Response(outgoing.run_of(self._item(id, whole=True)))

    @extend_schema(responses=documents.STEPS)
    @checkpoint.mapping.get
    def checkpoints(self, request: Request, id: uuid.UUID) -> Response:
        """Published client: an item's steps."""
        return Response(list(outgoing.checkpoints_of(self._item(id, whole=True))))

    @extend_schema(request=SignalRequest, responses={201: documents.SIGNAL})
    @action(detail=False, methods=["post"], url_path="durable/signals")
    def signal(self, request: Request) -> Response:
        """Published client: record a signal."""
        sent: Any = request.data  # `record_signal` checks its form
        if type(sent) is dict:  # it must name an item as the item's start did
            sent = sent | {key: incoming.name_of(sent[key]) for key in _NAMES if sent.get(key) not in (None, "")}
        result = record_signal(self.project, sent, actor=self.actor)
        return Response({"id": result.signal.uuid, "note": result.note or None}, status=201)

    @extend_schema(responses=documents.PROJECTS)
    @action(detail=False)
    def projects(self, request: Request) -> Response:
        """Published client: the key's project, as a list of one."""
        return Response([{"id": uuid.UUID(int=self.project.pk, version=4), "name": self.project.name}])

    @extend_schema(responses=documents.COHORT)
    @action(detail=False, url_path="durable/cohorts")
    def cohort(self, request: Request) -> Response:
        """Published client: the items that a selection holds now."""
        query = self.query()
        items = select(self.project, self._terms(query)).items
        listed = (
            for_listing(items)
            .select_related("record")
            .order_by("pk")[: min(query["limit"] or MOST_MEMBERS, MOST_MEMBERS)]
        )
        members, total = [outgoing.member_of(item) for item in listed.iterator(25)], items.count()
        return Response({"members": members, "total": total, "truncated": total > len(members)})

    @extend_schema(request=None, responses=documents.SEARCH)
    @action(detail=False, methods=["post"], url_path="durable/cohorts/like")
    def like(self, request: Request) -> Response:
        """Published client: search by example."""
        query = self.query()
        search = search_like(find_item(self.project, query["record"]), actor=self.actor, **incoming.terms_of(query))
        return Response(outgoing.proposals_of(search))

    @extend_schema(request=None, responses=documents.RELEASE)
    @action(detail=False, methods=["post"], url_path="durable/cohorts/replay")
    def replay(self, request: Request) -> Response:
        """Published client: preview a selection and release it."""
        query = self.query()
        preview = save_preview(select(self.project, self._terms(query)), actor=self.actor)
        release, _ = release_preview(preview, Options(latest=query["latest"]), actor=self.actor)
        return Response(outgoing.released_of(release))

    def _terms(self, query: dict[str, Any]) -> dict[str, Any]:
        """The client's `run_id` is one of its runs, which is our item. The id of one of our runs is taken too."""
        terms = incoming.terms_of(query)
        if len(terms.get("run", "")) >= 32 and (named := with_prefix(self.project.items, terms["run"]).first()):
            del terms["run"]
            terms["ids"] = [str(named.uuid)]
        return terms

    def _item(self, id: uuid.UUID | str, *, whole: bool = False) -> Item:
        items = Item.objects.filter(project=self.project, uuid=id).exclude(state__in=_GONE)
        if item := (for_detail(items) if whole else items.select_related("agent")).first():
            return item
        raise not_found(f"This project has no run {id}. Check the id and the key.")

    def _record(self, record: dict[str, Any]) -> None:
        for rejection in ingest(self.project, [record]).rejected:
            raise Refused(rejection["message"], code=rejection["code"])


def _about(item: Item) -> dict[str, str]:
    return {"id": str(item.uuid), "agent": item.agent.name}
