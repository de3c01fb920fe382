from __future__ import annotations

from uuid import UUID

import django_filters as filters
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core.errors import Refused
from papayya.site.api.schema import ERROR_BODY
from papayya.site.api.views import ProjectViewSet
from replay.repairs import datasets, decisions, proposals
from replay.repairs.api import answers, forms
from replay.repairs.api.answers import WholeRepairSerializer
from replay.repairs.lookup import find_dataset, find_incident, find_proposal
from replay.repairs.models import Proposal, Replay


class ByIncident(filters.FilterSet):
    incident = filters.UUIDFilter(field_name="incident__uuid")


class ByProposal(filters.FilterSet):
    proposal = filters.UUIDFilter(field_name="proposal__uuid")


class IncidentRepairView(ProjectViewSet):
    scopes = {"datasets": "operate", "propose": "operate"}

    @extend_schema(request=forms.DatasetRequest, responses={201: answers.DatasetSerializer})
    @action(detail=True, methods=["post"])
    def datasets(self, request: Request, id: str) -> Response:
        """The dataset for the incident's evidence as it is now, built if there is none yet."""
        incident = find_incident(self.project, id)
        dataset = datasets.prepare(incident, actor=self.actor, **self.body(forms.DatasetRequest))
        return Response(answers.DatasetSerializer(dataset).data, status=201)

    @extend_schema(request=forms.ProposalRequest, responses={201: WholeRepairSerializer})
    @action(detail=True, methods=["post"], url_path="proposals")
    def propose(self, request: Request, id: str) -> Response:
        """Fix the incident's dataset, then queue a candidate's replay. Poll the proposal for the result."""
        incident, body = find_incident(self.project, id), self.body(forms.ProposalRequest)
        if "dataset" in body:
            body["dataset"] = find_dataset(self.project, body["dataset"])
        return Response(WholeRepairSerializer(proposals.propose(incident, actor=self.actor, **body)).data, status=201)


class DatasetView(ProjectViewSet):
    scopes = {"retrieve": "read"}

    @extend_schema(responses=answers.WholeDatasetSerializer)
    def retrieve(self, request: Request, id: str) -> Response:
        """One dataset, with its fixtures and expected results."""
        return Response(answers.WholeDatasetSerializer(find_dataset(self.project, id)).data)


class ProposalView(mixins.ListModelMixin, ProjectViewSet):
    """Proposals, newest first."""

    scopes = {"list": "read", "retrieve": "read", "approve": "operate", "reject": "operate"}
    project_path = "incident__project"
    queryset = Proposal.objects.select_related("incident__integration", "dataset", "decision").defer(
        "dataset__content", "dataset__manifest", "decision__result"
    )
    serializer_class = answers.RepairProposalSerializer
    filterset_class = ByIncident

    @extend_schema(responses=WholeRepairSerializer)
    def retrieve(self, request: Request, id: str) -> Response:
        """One proposal, with its replays' reports and what stands in the way of approving it."""
        return Response(WholeRepairSerializer(find_proposal(self.project, id)).data)

    @extend_schema(request=forms.DecisionRequest, responses=WholeRepairSerializer)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, id: str) -> Response:
        """Only a passing, safe and complete replay on current evidence. It merges and deploys nothing."""
        return self._decide(id, approve=True)

    @extend_schema(request=forms.DecisionRequest, responses=WholeRepairSerializer)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, id: str) -> Response:
        """Record that the proposal is not wanted."""
        return self._decide(id, approve=False)

    def _decide(self, id: str, approve: bool) -> Response:
        proposal = find_proposal(self.project, id)
        decision = decisions.decide(proposal, approve=approve, actor=self.actor, **self.body(forms.DecisionRequest))
        return Response(WholeRepairSerializer(decision.proposal).data)


class ReplayView(mixins.ListModelMixin, ProjectViewSet):
    """Completed replays, newest first."""

    lookup_value_converter = "uuid"
    scopes = {"list": "read", "retrieve": "read", "custom": "operate"}
    project_path = "proposal__incident__project"
    queryset = Replay.objects.select_related("proposal").defer("report")
    serializer_class = answers.ReplaySerializer
    filterset_class = ByProposal

    @extend_schema(responses=answers.WholeReplaySerializer)
    def retrieve(self, request: Request, id: UUID) -> Response:
        """One replay, with its report."""
        return Response(answers.WholeReplaySerializer(get_object_or_404(self.get_queryset(), uuid=id)).data)

    @extend_schema(request=None, responses={410: OpenApiResponse(ERROR_BODY, "Retired.")}, deprecated=True)
    @action(detail=False, methods=["post"])
    def custom(self, request: Request) -> Response:
        """Retired: only the repair vocabulary is replayed."""
        raise Refused(
            "Custom code is not replayed. Request a proposal on the incident's Repair tab, or with "
            "`papayya repair propose`. Earlier runs are at /api/v1/replays/.",
            code="custom_replay_retired",
            status=410,
        )
