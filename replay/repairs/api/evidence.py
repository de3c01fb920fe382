from __future__ import annotations

from typing import Any

import django_filters as filters
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.errors import Refused
from papayya.site.api.views import ProjectViewSet
from recovery.cohorts.filters import NameFilter
from recovery.cohorts.selection import select
from replay.repairs import decisions, evidence, integrations, observations, opening
from replay.repairs.api import answers, forms
from replay.repairs.lookup import find_incident, find_integration
from replay.repairs.models import Incident, Integration, Observation, with_adapters


class ByIntegration(filters.FilterSet):
    integration = NameFilter(field_name="integration__name")


class IntegrationView(mixins.ListModelMixin, ProjectViewSet):
    """Sources of payloads."""

    lookup_url_kwarg, lookup_value_converter = "name", "path"
    scopes = {"list": "read", "retrieve": "read", "create": "operate"}
    queryset = with_adapters(Integration.objects.all())
    serializer_class = answers.IntegrationSerializer

    @extend_schema(request=forms.Declaration, responses={200: answers.IntegrationSerializer})
    def create(self, request: Request) -> Response:
        """Make an integration, or change what it declares. What is left out stays as it is."""
        integration = integrations.declare(self.project, actor=self.actor, **self.body(forms.Declaration))
        return Response(self.get_serializer(integration).data)

    def retrieve(self, request: Request, name: str) -> Response:
        """One integration, with what it declares and its expected shape."""
        return Response(self.get_serializer(find_integration(self.project, name)).data)


class AdapterView(ProjectViewSet):
    lookup_url_kwarg, lookup_value_converter = "name", "path"
    scopes = {"retrieve": "read"}

    @extend_schema(responses=answers.AdapterFileSerializer)
    def retrieve(self, request: Request, name: str) -> Response:
        """The integration's last approved adapter, as a file."""
        decision = decisions.current_adapter(integration := find_integration(self.project, name))
        file = {"name": decisions.file_name(integration), "version": decision.file["version"], "text": decision.adapter}
        return Response(file)


class ObservationView(mixins.ListModelMixin, ProjectViewSet):
    """The shapes of payloads."""

    scopes = {"list": "read", "create": "record", "approve": "operate"}
    project_path = "integration__project"
    queryset = Observation.objects.select_related("shape").prefetch_related("integration")
    serializer_class = answers.ObservationSerializer
    filterset_class = ByIntegration

    @extend_schema(request=forms.ObservationBatch, responses={200: answers.ObservedSerializer})
    def create(self, request: Request) -> Response:
        """Send shapes. Those that were not accepted, and depart from what is expected, open or join an incident."""
        body = self.body(forms.ObservationBatch)
        if body["approve"] and "operate" not in request.auth.scopes:  # type: ignore[union-attr]
            raise Refused(
                'Approving needs the "operate" scope. Use a key that has it.', code="missing_scope", status=403
            )
        sightings = [observations.Sighting(**given) for given in body.pop("observations")]
        receipt = observations.observe(self.project, body.pop("integration"), sightings, actor=self.actor, **body)
        return Response(answers.ObservedSerializer(receipt).data)

    @extend_schema(
        request=forms.ObservationApproval,
        responses=inline_serializer("ApprovedObservations", {"approved": serializers.IntegerField()}),
    )
    @action(detail=False, methods=["post"])
    def approve(self, request: Request) -> Response:
        """Let observations teach the expected shape and enter datasets."""
        body = self.body(forms.ObservationApproval)
        integration = find_integration(self.project, body["integration"])
        return Response({"approved": observations.approve_observations(integration, _listed(body), actor=self.actor)})


class IncidentView(mixins.ListModelMixin, ProjectViewSet):
    """Incidents, newest first."""

    scopes = {"list": "read", "retrieve": "read", "evidence": "read", "create": "operate", "reconcile": "operate"}
    queryset = evidence.with_standing(Incident.objects.select_related("agent").prefetch_related("integration"))
    serializer_class = answers.IncidentSerializer
    filterset_class = ByIntegration
    paged_actions = ("list", "evidence")

    @extend_schema(request=forms.IncidentRequest, responses={201: answers.IncidentSerializer})
    def create(self, request: Request) -> Response:
        """Open an incident on a cohort or a drift episode, or add to the integration's unreconciled one."""
        body = self.body(forms.IncidentRequest)
        if "selection" in body:
            cohort = select(self.project, body["selection"])
            incident = opening.open_on_cohort(cohort, body["integration"], body.get("step", ""), actor=self.actor)
        else:
            integration = find_integration(self.project, body["integration"])
            incident = opening.open_on_timeline(integration, body.get("since"), body.get("until"), actor=self.actor)
        return Response(self.get_serializer(incident).data, status=201)

    def retrieve(self, request: Request, id: str) -> Response:
        """One incident, with how many of its links are missing."""
        return Response(self.get_serializer(find_incident(self.project, id)).data)

    @extend_schema(responses=answers.EvidenceSerializer(many=True))
    @action(detail=True)
    def evidence(self, request: Request, id: str) -> Response:
        """Every link, missing or reconciled, with its observation."""
        page = self.paginate_queryset(evidence.listing(find_incident(self.project, id)))
        return self.get_paginated_response(answers.EvidenceSerializer(page, many=True).data)

    @extend_schema(request=forms.Reconciliation)
    @action(detail=True, methods=["post"])
    def reconcile(self, request: Request, id: str) -> Response:
        """Say that payloads with no item, or with one that cannot be run again, have been recovered outside Papayya."""
        incident, body = find_incident(self.project, id), self.body(forms.Reconciliation)
        evidence.reconcile_by_hand(incident, _listed(body), body["note"], actor=self.actor)
        return Response(self.get_serializer(incident).data)


def _listed(body: dict[str, Any]) -> Any:
    return Observation.objects.filter(**({"uuid__in": body["observations"]} if "observations" in body else {}))
