from django.urls import path

from signals.api import SignalView

api = [
    path("signals/", SignalView.as_view({"get": "list", "post": "create"}), name="signals"),
    path("signals/batch/", SignalView.as_view({"post": "batch"}), name="signal-batch"),
]
