from django.urls import path

from replay.audits.api import SealedRunView

api = [
    path("sealed-runs/", SealedRunView.as_view({"get": "list", "post": "create"}), name="sealed-runs"),
    path("sealed-runs/seal/", SealedRunView.as_view({"post": "seal"}), name="sealed-run-seal"),
    path("sealed-runs/<str:id>/", SealedRunView.as_view({"get": "retrieve"}), name="sealed-run"),
    path("sealed-runs/<str:id>/audit/", SealedRunView.as_view({"post": "audit"}), name="sealed-run-audit"),
    path("sealed-runs/<str:id>/archive/", SealedRunView.as_view({"get": "archive"}), name="sealed-run-archive"),
]
