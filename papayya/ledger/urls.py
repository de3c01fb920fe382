from django.urls import path

from papayya.ledger.api import IngestView, ProjectView

api = [
    path("ingest/", IngestView.as_view({"post": "create"}), name="ingest"),
    path("project/", ProjectView.as_view({"get": "show"}), name="project"),
]
