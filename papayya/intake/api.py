from __future__ import annotations

from dataclasses import asdict

from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.intake import refusals, visibility
from papayya.ledger.lookup import find_agent
from papayya.site.api.views import OptionalText, ProjectViewSet


class Lack(serializers.Serializer):
    items = serializers.IntegerField()
    cause = serializers.CharField()
    cure = serializers.CharField()


class Aspect(serializers.Serializer):
    name = serializers.CharField(help_text="input, output, reply, price, verify or redrive.")
    title = serializers.CharField()
    items = serializers.IntegerField(help_text="Those that have it.")
    of = serializers.IntegerField(help_text="The agent's latest finished items, up to 1,000, that could have it.")
    share = serializers.FloatField(allow_null=True)
    lacks = Lack(many=True)


class Visibility(serializers.Serializer):
    agent = serializers.CharField()
    aspects = Aspect(many=True)


class VisibilityQuery(serializers.Serializer):
    agent = serializers.CharField(trim_whitespace=False)


class RefusalCount(serializers.Serializer):
    route = serializers.CharField()
    code = serializers.CharField()
    count = serializers.IntegerField()
    last_at = serializers.DateTimeField()
    last_message = serializers.CharField()
    last_key = OptionalText(help_text="The key's name; null if the request had no valid key.")


class IntakeView(ProjectViewSet):
    scopes = {"visibility": "read", "refusals": "read"}
    query_serializers = {"visibility": VisibilityQuery}

    @extend_schema(responses=Visibility)
    @action(detail=False)
    def visibility(self, request: Request) -> Response:
        """What Papayya can see of an agent's latest items, with the cause of each lack and its cure."""
        agent = find_agent(self.project, self.query()["agent"])
        return Response({"agent": agent.name, "aspects": list(map(asdict, visibility.of(agent)))})

    @extend_schema(responses=inline_serializer("Refusals", {"refusals": RefusalCount(many=True)}))
    @action(detail=False)
    def refusals(self, request: Request) -> Response:
        """What was sent in the last 7 days and not stored, by route and cause."""
        return Response({"refusals": RefusalCount(refusals.recent(self.project), many=True).data})
