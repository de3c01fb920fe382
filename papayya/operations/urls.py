from django.urls import path

from papayya.operations.api import MetricsView, PurgeView, RetentionView
from papayya.operations.readiness import readyz

api = [
    path("purges/", PurgeView.as_view({"post": "create"}), name="purges"),
    path("purges/plan/", PurgeView.as_view({"post": "plan"}), name="purge-plan"),
    path("purges/<uuid:id>/", PurgeView.as_view({"get": "retrieve"}), name="purge"),
    path("retention/", RetentionView.as_view({"get": "show", "patch": "change"}), name="retention"),
]
root = [
    path("readyz", readyz, name="readyz"),
    path("metrics", MetricsView.as_view({"get": "show"}), name="metrics"),
]
