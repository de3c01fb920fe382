from __future__ import annotations

import base64
import uuid
from typing import Any

from django.db.models import OuterRef, Subquery
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core import limits
from papayya.ledger.models import Agent, Deployment, Run
from papayya.ledger.serializers import OutcomeCounts
from papayya.runner import agents, cancelling, drafts, readiness, runs
from papayya.sdk.agents import DEFAULT_DURATION_SECONDS, MOST_CONCURRENCY
from papayya.site.api.documents import Json, Named
from papayya.site.api.views import OptionalText, ProjectViewSet, Strict, Usd


def name_field() -> serializers.CharField:
    return serializers.CharField(max_length=limits.NAME_CHARS, trim_whitespace=False)


class DeclaredAgent(Strict):
    name = name_field()
    concurrency = serializers.IntegerField(default=1, min_value=1, max_value=MOST_CONCURRENCY)
    max_duration_seconds = serializers.FloatField(default=DEFAULT_DURATION_SECONDS, min_value=0, max_value=1e9)


@extend_schema_field(OpenApiTypes.BYTE)
class Base64(serializers.Field):
    def to_internal_value(self, data: Any) -> bytes:
        try:
            return base64.b64decode(data, validate=True)
        except (ValueError, TypeError):
            raise serializers.ValidationError("Send it in base64, with no line breaks.") from None


class NewDeployment(Strict):
    archive = Base64(help_text="The agent's folder, as a zip file.")
    entry = serializers.CharField(max_length=255, help_text="The file in the archive that defines the agents.")
    agents = serializers.ListField(child=DeclaredAgent(), min_length=1, max_length=1_000)


class DeployedAgent(serializers.Serializer):
    name = serializers.CharField()
    version = serializers.CharField()
    previous_version = serializers.CharField(allow_null=True)


class DeploymentSerializer(serializers.Serializer):
    agents = DeployedAgent(many=True)


class DeploymentView(ProjectViewSet):
    scopes = {"create": "deploy"}

    @extend_schema(request=NewDeployment, responses={200: DeploymentSerializer})
    def create(self, request: Request) -> Response:
        """Make a folder the current version of the agents that it defines. The same folder is the same version."""
        body = self.body(NewDeployment)
        deployed = agents.deploy(self.project, body["archive"], body["entry"], body["agents"], actor=self.actor)
        return Response(DeploymentSerializer({"agents": deployed}).data)


class ReadinessSerializer(serializers.Serializer):
    items = serializers.IntegerField(help_text=f"The latest finished ones, up to {readiness.RECENT:,}.")
    redrivable = serializers.IntegerField(help_text="Those with an exact input, or a reference to it.")
    problems = serializers.DictField(child=serializers.IntegerField(), help_text="The others, by cause.")
    warning = OptionalText(help_text="Why a release would not run now.")


class AgentSerializer(serializers.Serializer):
    name = serializers.CharField()
    version = OptionalText(source="current_version.name", help_text="The current one.")
    runs_on = OptionalText(source="current_version.home", help_text="server or worker.")
    concurrency = serializers.IntegerField(source="current_version.concurrency", allow_null=True)
    max_duration_seconds = serializers.FloatField(source="current_version.max_duration_seconds", allow_null=True)
    deployed_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()
    archived_at = serializers.DateTimeField(allow_null=True)
    readiness = serializers.SerializerMethodField()

    @extend_schema_field(ReadinessSerializer)
    def get_readiness(self, agent: Agent) -> Any:
        return ReadinessSerializer(readiness.of(agent)).data


class NamedAgent(Strict):
    agent = name_field()


class AgentView(mixins.ListModelMixin, ProjectViewSet):
    """Every agent that was deployed or has recorded an item, archived or not."""

    scopes = {"list": "read", "archive": "deploy"}
    serializer_class = AgentSerializer
    queryset = Agent.objects.select_related("current_version", "project").annotate(
        deployed_at=Subquery(
            Deployment.objects.filter(version=OuterRef("current_version")).order_by("-pk").values("at")[:1]
        )
    )

    @extend_schema(request=NamedAgent, responses=AgentSerializer)
    @action(detail=False, methods=["post"])
    def archive(self, request: Request) -> Response:
        """The agent takes no new run or release until it is deployed again. Its items stay selectable."""
        agent = agents.archive(self.project, self.body(NamedAgent)["agent"], actor=self.actor)
        return Response(AgentSerializer(self.get_queryset().get(pk=agent.pk)).data)


class NewRun(NamedAgent):
    id = serializers.UUIDField(required=False, help_text="Choose one, and the request is safe to send again.")


_INPUT = {"input?": Any, "input_ref?": Any, "item_id?": str, "partition_key?": str, "tags?": {"*": str}}


class RunItems(Strict):
    offset = serializers.IntegerField(min_value=0, help_text="The position in the run of the first of these, from 0.")
    items = serializers.ListField(
        child=Json(Named("NewInput", _INPUT), allow_null=True),
        max_length=limits.BATCH_ITEMS,
        help_text="Objects with `input` or `input_ref`, and optionally `item_id`, `partition_key` and `tags`.",
    )


class RunStart(Strict):
    total = serializers.IntegerField(min_value=1, help_text="How many items were sent. Any other number is refused.")


class RunSerializer(serializers.Serializer):
    id = serializers.UUIDField(source="uuid")
    origin = serializers.CharField()
    agent = OptionalText(source="version.agent.name")
    version = OptionalText(source="version.name")
    created_at = serializers.DateTimeField()
    started_at = serializers.DateTimeField(allow_null=True)


class RunReason(serializers.Serializer):
    outcome = serializers.CharField()
    reason = serializers.CharField()
    count = serializers.IntegerField()
    example = serializers.UUIDField()
    message = OptionalText(help_text="The example's error message.")


class RunProgress(serializers.Serializer):
    state = serializers.ChoiceField(["draft", "running", "finished"])
    total = serializers.IntegerField()
    queued = serializers.IntegerField()
    running = serializers.IntegerField()
    cancelled = serializers.IntegerField()
    counts = OutcomeCounts()
    cost_usd = Usd(source="cost", help_text="Null until the run has finished.")
    unpriced = serializers.IntegerField(help_text="Items with a model call that could not be priced.")
    reasons = RunReason(many=True, help_text="The ten commonest, once the run has finished.")
    notes = serializers.ListField(child=serializers.CharField(), help_text="Such as that no worker is connected.")


class RunDetail(RunSerializer, RunProgress):
    def to_representation(self, run: Run) -> dict[str, Any]:
        return {**RunSerializer(run).data, **RunProgress(runs.summary(run)).data}


class RunView(mixins.ListModelMixin, ProjectViewSet):
    """The items that were submitted together."""

    lookup_value_converter = "uuid"
    scopes = {"list": "read", "retrieve": "read"} | dict.fromkeys(
        ("create", "stage", "start", "cancel", "destroy"), "operate"
    )
    serializer_class = RunSerializer
    queryset = Run.objects.select_related("project", "version__agent")
    lookup_field = "uuid"

    @extend_schema(request=NewRun, responses={201: RunSerializer})
    def create(self, request: Request) -> Response:
        """Draft a run on the agent's current version. Send its items, then start it within a day."""
        body = self.body(NewRun)
        return Response(RunSerializer(runs.draft(self.project, body["agent"], body.get("id", uuid.uuid4()))).data, 201)

    @extend_schema(responses=RunDetail)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        """A run and how far it has come."""
        return Response(RunDetail(self.get_object()).data)

    @extend_schema(request=RunItems, responses={204: None})
    @action(detail=True, methods=["post"], url_path="items")
    def stage(self, request: Request, id: uuid.UUID) -> Response:
        """Add a batch of items to a draft. It is safe to send again."""
        run, body = self.get_object(), self.body(RunItems)
        runs.stage(run, body["offset"], body["items"])
        return Response(status=204)

    @extend_schema(request=RunStart, responses=RunSerializer)
    @action(detail=True, methods=["post"])
    def start(self, request: Request, id: uuid.UUID) -> Response:
        """Queue all the items and reserve their quota, or do neither. It is safe to send again."""
        run = runs.start(self.get_object(), self.body(RunStart)["total"], actor=self.actor)
        return Response(RunSerializer(run).data)

    @extend_schema(request=None, responses=RunDetail)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, id: uuid.UUID) -> Response:
        """Cancel the items that have not started, and give their quota back. It is safe to send again."""
        cancelling.cancel(run := self.get_object(), actor=self.actor)
        return Response(RunDetail(run).data)

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, id: uuid.UUID) -> Response:
        """Delete a draft."""
        drafts.discard(self.get_object())
        return Response(status=204)
