from __future__ import annotations

from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.ledger.lookup import find_agent
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict
from recovery.drift.filters import AgentFilter
from recovery.drift.models import Heartbeat, Silence
from recovery.drift.silence.expecting import expect


class ExpectationSerializer(Strict):
    agent = serializers.CharField(trim_whitespace=False)
    tenant = serializers.CharField(required=False, trim_whitespace=False, max_length=255)
    every = serializers.CharField(required=False, max_length=40, help_text="A period, such as 15m or 1d.")
    schedule = serializers.CharField(required=False, max_length=100, help_text="A cron expression.")
    time_zone = serializers.CharField(required=False, max_length=64, help_text="Of the schedule. The default is UTC.")
    grace = serializers.CharField(required=False, max_length=40, help_text="How late an item may be, such as 30m.")
    learn = serializers.BooleanField(required=False, help_text="Go back to the learned rhythm.")
    off = serializers.BooleanField(required=False, help_text="Report no silence.")


class HeartbeatSerializer(serializers.ModelSerializer):
    agent = serializers.CharField(source="agent.name")
    tenant = OptionalText(help_text="Null for the agent as a whole.")
    expectation = serializers.CharField()
    schedule = OptionalText()
    time_zone = OptionalText()

    class Meta:
        model = Heartbeat
        fields = (
            *("agent", "tenant", "mode", "expectation", "period_seconds", "schedule", "time_zone", "grace_seconds"),
            *("last_item_at", "due_at"),
        )


class SilenceSerializer(serializers.ModelSerializer):
    id = serializers.UUIDField(source="uuid")
    agent = serializers.CharField(source="heartbeat.agent.name")
    tenant = OptionalText(source="heartbeat.tenant", help_text="Null for the agent as a whole.")
    state = serializers.CharField(help_text="open or closed.")
    kind = serializers.CharField(help_text="stopped or fewer.")
    sentence = serializers.CharField()

    class Meta:
        model = Silence
        fields = (
            "id",
            "agent",
            "tenant",
            "state",
            "kind",
            "sentence",
            "since",
            "seen",
            "expected",
            "opened_at",
            "closed_at",
        )


class SilenceFilter(AgentFilter):
    open = filters.BooleanFilter("closed_at", "isnull")

    def by_agent(self, rows: QuerySet[Any], name: str, agent: str) -> QuerySet[Any]:
        return rows.filter(heartbeat__agent=find_agent(self.request.auth.project, agent))


class HeartbeatView(mixins.ListModelMixin, ProjectViewSet):
    """When the next item of each agent and each large tenant is due."""

    scopes = {"list": "read", "create": "operate"}
    project_path = "agent__project"
    queryset = Heartbeat.objects.select_related("agent").defer("counts")
    serializer_class = HeartbeatSerializer
    filterset_class = AgentFilter

    @extend_schema(request=ExpectationSerializer, responses={200: HeartbeatSerializer})
    def create(self, request: Request) -> Response:
        """State when an agent's items are expected, or those of one of its tenants."""
        terms = self.body(ExpectationSerializer)
        agent = find_agent(self.project, terms.pop("agent"))
        return Response(HeartbeatSerializer(expect(agent, actor=self.actor, **terms)).data)


class SilenceView(mixins.ListModelMixin, ProjectViewSet):
    """The periods in which no items came, or far fewer than usual, newest first."""

    scopes = {"list": "read"}
    project_path = "heartbeat__agent__project"
    queryset = Silence.objects.select_related("heartbeat__agent").defer("heartbeat__counts")
    serializer_class = SilenceSerializer
    filterset_class = SilenceFilter
