from django.urls import path

from recovery.cohorts.api import PreviewView
from recovery.probes.api import ProbeView
from recovery.triage.api import ItemView, TriageView

api = [
    path("items/", ItemView.as_view({"get": "list"}), name="items"),
    path("items/<path:id>/", ItemView.as_view({"get": "retrieve"}), name="item"),
    path("triage/", TriageView.as_view({"get": "list", "post": "create"}), name="triage"),
    path("probes/", ProbeView.as_view({"post": "create"}), name="probes"),
    path("probes/<uuid:id>/", ProbeView.as_view({"get": "retrieve"}), name="probe"),
    path("previews/", PreviewView.as_view({"post": "create"}), name="previews"),
    path("previews/<uuid:id>/", PreviewView.as_view({"get": "retrieve"}), name="preview"),
    path("previews/<uuid:id>/sample/", PreviewView.as_view({"get": "sample"}), name="preview-sample"),
    path("previews/<uuid:id>/fixtures/", PreviewView.as_view({"get": "fixtures"}), name="preview-fixtures"),
]
