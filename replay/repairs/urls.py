from django.urls import path

from replay.repairs.api.evidence import IncidentView, IntegrationView, ObservationView
from replay.repairs.api.proposals import DatasetView, ProposalView, ReplayView

api = [
    path("integrations/", IntegrationView.as_view({"get": "list", "post": "create"}), name="integrations"),
    path("integrations/<path:name>/", IntegrationView.as_view({"get": "retrieve"}), name="integration"),
    path("adapters/<path:name>/", IntegrationView.as_view({"get": "adapter"}), name="adapter"),
    path("observations/", ObservationView.as_view({"get": "list", "post": "create"}), name="observations"),
    path("observations/approve/", ObservationView.as_view({"post": "approve"}), name="observations-approve"),
    path("incidents/", IncidentView.as_view({"get": "list", "post": "create"}), name="incidents"),
    path("incidents/<str:id>/", IncidentView.as_view({"get": "retrieve"}), name="incident"),
    path("incidents/<str:id>/evidence/", IncidentView.as_view({"get": "evidence"}), name="incident-evidence"),
    path("incidents/<str:id>/reconcile/", IncidentView.as_view({"post": "reconcile"}), name="incident-reconcile"),
    path("incidents/<str:id>/datasets/", DatasetView.as_view({"post": "create"}), name="incident-datasets"),
    path("incidents/<str:id>/proposals/", ProposalView.as_view({"post": "create"}), name="incident-proposals"),
    path("datasets/<str:id>/", DatasetView.as_view({"get": "retrieve"}), name="dataset"),
    path("proposals/", ProposalView.as_view({"get": "list"}), name="proposals"),
    path("proposals/<str:id>/", ProposalView.as_view({"get": "retrieve"}), name="proposal"),
    path("proposals/<str:id>/approve/", ProposalView.as_view({"post": "approve"}), name="proposal-approve"),
    path("proposals/<str:id>/reject/", ProposalView.as_view({"post": "reject"}), name="proposal-reject"),
    path("replays/", ReplayView.as_view({"get": "list"}), name="replays"),
    path("replays/custom/", ReplayView.as_view({"post": "custom"}), name="replay-custom"),
    path("replays/<uuid:id>/", ReplayView.as_view({"get": "retrieve"}), name="replay"),
]
