from django.urls import path

from papayya.ledger.api import IngestView, ProjectView, RateView

api = [
    path("ingest/", IngestView.as_view({"post": "create"}), name="ingest"),
    path("project/", ProjectView.as_view({"get": "show"}), name="project"),
    path("rates/", RateView.as_view({"get": "list", "post": "create"}), name="rates"),
    path("rates/<path:model>/", RateView.as_view({"delete": "destroy"}), name="rate"),
]
