from django.urls import path

from papayya.operations.api import MetricsView
from papayya.operations.readiness import readyz

root = [
    path("readyz", readyz, name="readyz"),
    path("metrics", MetricsView.as_view({"get": "show"}), name="metrics"),
]
