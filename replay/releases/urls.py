from django.urls import path

from replay.releases.api.releases import ReleaseView, ResultView
from replay.releases.api.results import FeedView

api = [
    path("releases/", ReleaseView.as_view({"get": "list", "post": "create"}), name="releases"),
    path("releases/plan/", ReleaseView.as_view({"post": "plan"}), name="release-plan"),
    path("releases/<str:id>/", ReleaseView.as_view({"get": "retrieve"}), name="release"),
    *(
        path(f"releases/<str:id>/{action}/", ReleaseView.as_view({"post": action}), name=f"release-{action}")
        for action in ("pause", "resume", "cancel", "again", "review")
    ),
    *(
        path(f"releases/<str:id>/{action}/", ResultView.as_view({"get": action}), name=f"release-{action}")
        for action in ("records", "changes", "export")
    ),
    path("releases/<str:id>/records/<path:item>/", ResultView.as_view({"get": "diff"}), name="release-diff"),
    path("results/", FeedView.as_view({"get": "results"}), name="results"),
    path("results/acknowledge/", FeedView.as_view({"post": "acknowledge"}), name="results-acknowledge"),
]
