from typing import Any

from django.urls import path

from papayya.intake.otlp.api import RulesView, TraceView
from papayya.intake.published.api import PublishedView

api = [path("otlp/", RulesView.as_view({"get": "show", "patch": "change"}), name="otlp")]

_PUBLISHED: dict[str, Any] = {
    "projects": {"get": "projects"},
    "durable/runs": {"post": "start"},
    "durable/runs/<uuid:id>": {"get": "run", "patch": "end"},
    "durable/runs/<uuid:id>/checkpoints": {"get": "checkpoints", "post": "checkpoint"},
    "durable/signals": {"post": "signal"},
    "durable/cohorts": {"get": "cohort"},
    "durable/cohorts/like": {"post": "like"},
    "durable/cohorts/replay": {"post": "replay"},
}

root = [
    path("v1/traces", TraceView.as_view({"post": "export"}), name="traces"),
    *(path(f"v1/{route}", PublishedView.as_view(actions)) for route, actions in _PUBLISHED.items()),
]
