from __future__ import annotations

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from papayya.site.api import ProjectViewSet


class MetricsView(ProjectViewSet):
    scopes = {"show": "read"}

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # a scraper does not accept JSON

    @extend_schema(responses={(200, "text/plain"): str})
    def show(self, request: Request) -> HttpResponse:
        """The project's figures, in Prometheus's text format."""
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        from papayya.operations.metrics import ProjectMetrics

        return HttpResponse(generate_latest(ProjectMetrics(self.project)), content_type=CONTENT_TYPE_PLAIN_0_0_4)
