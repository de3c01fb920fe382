from __future__ import annotations

from django.db.models import Case, OuterRef, Subquery, When
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.site.api.views import ProjectViewSet, Strict
from recovery.drift import episodes
from recovery.drift.filters import AgentFilter, EpisodeFilter
from recovery.drift.models import Baseline, Episode, Notice, Watch
from recovery.drift.scanning import scan
from recovery.drift.serializers import (
    AcceptSerializer,
    BaselineSerializer,
    EpisodeDetailSerializer,
    EpisodeSerializer,
    NoticeSerializer,
    ScanSerializer,
)

_SCAN_SECONDS = 10


class EpisodeView(mixins.ListModelMixin, ProjectViewSet):
    """Drift episodes, newest first. `GET /items/?drift_episode=` lists the items of one."""

    scopes = {"list": "read", "retrieve": "read", "acknowledge": "operate", "accept": "operate"}
    queryset = Episode.objects.select_related("agent", "first_item", "detected_item")
    serializer_class = EpisodeSerializer
    filterset_class = EpisodeFilter

    @extend_schema(responses=EpisodeDetailSerializer)
    def retrieve(self, request: Request, id: str) -> Response:
        """One episode, by its id or a unique prefix of it."""
        return Response(EpisodeDetailSerializer(episodes.find_episode(self.project, id)).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def acknowledge(self, request: Request, id: str) -> Response:
        """Say that someone is on it. It goes on collecting items, and closes by itself."""
        self.body(Strict)
        episode = episodes.acknowledge(episodes.find_episode(self.project, id), actor=self.actor)
        return Response(EpisodeSerializer(episode).data)

    @extend_schema(request=AcceptSerializer)
    @action(detail=True, methods=["post"])
    def accept(self, request: Request, id: str) -> Response:
        """Make it the new normal: what it is about is learned again from the next 200 items."""
        terms = self.body(AcceptSerializer)
        episode = episodes.accept(episodes.find_episode(self.project, id), actor=self.actor, **terms)
        return Response(EpisodeSerializer(episode).data)


class BaselineView(mixins.ListModelMixin, ProjectViewSet):
    """What each step's facts normally are, for the pool and for each tenant that has its own."""

    scopes = {"list": "read"}
    project_path = "agent__project"
    serializer_class = BaselineSerializer
    filterset_class = AgentFilter
    _watch = Watch.objects.filter(agent=OuterRef("agent"), label=OuterRef("label")).values("unwatched_steps")
    _skipped = Case(When(pooled=True, then=Subquery(_watch)), default=0, output_field=Watch.unwatched_steps.field)
    queryset = Baseline.objects.select_related("agent").defer("state", "learned").annotate(unwatched_steps=_skipped)


class NoticeView(mixins.ListModelMixin, ProjectViewSet):
    """Models that began to answer with no deploy, newest first."""

    scopes = {"list": "read"}
    queryset = Notice.objects.select_related("agent", "first_item")
    serializer_class = NoticeSerializer
    filterset_class = AgentFilter


class ScanView(ProjectViewSet):
    scopes = {"create": "operate"}

    @extend_schema(request=None, responses={200: ScanSerializer})
    def create(self, request: Request) -> Response:
        """Scan the items that are new since the last scan, for about ten seconds at most."""
        self.body(Strict)
        return Response(ScanSerializer(scan(self.project, seconds=_SCAN_SECONDS)).data)
