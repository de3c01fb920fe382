from django.urls import path

from recovery.drift.api import BaselineView, EpisodeView, NoticeView, ScanView

api = [
    path("drift/scan/", ScanView.as_view({"post": "create"}), name="drift-scan"),
    path("drift/baselines/", BaselineView.as_view({"get": "list"}), name="drift-baselines"),
    path("drift/notices/", NoticeView.as_view({"get": "list"}), name="drift-notices"),
    path("drift/episodes/", EpisodeView.as_view({"get": "list"}), name="drift-episodes"),
    path("drift/episodes/<str:id>/", EpisodeView.as_view({"get": "retrieve"}), name="drift-episode"),
    *(
        path(f"drift/episodes/<str:id>/{action}/", EpisodeView.as_view({"post": action}), name=f"drift-{action}")
        for action in ("acknowledge", "accept")
    ),
]
