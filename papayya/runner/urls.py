from django.urls import path

from papayya.runner.api import AgentView, DeploymentView, RunView
from papayya.runner.worker_api import WorkerView

api = [
    path("agents/", AgentView.as_view({"get": "list"}), name="agents"),
    path("agents/archive/", AgentView.as_view({"post": "archive"}), name="agent-archive"),
    path("deployments/", DeploymentView.as_view({"post": "create"}), name="deployments"),
    path("runs/", RunView.as_view({"get": "list", "post": "create"}), name="runs"),
    path("runs/<uuid:id>/", RunView.as_view({"get": "retrieve", "delete": "destroy"}), name="run"),
    path("runs/<uuid:id>/items/", RunView.as_view({"post": "stage"}), name="run-items"),
    path("runs/<uuid:id>/start/", RunView.as_view({"post": "start"}), name="run-start"),
    path("workers/register/", WorkerView.as_view({"post": "register"}), name="worker-register"),
    path("workers/leave/", WorkerView.as_view({"post": "leave"}), name="worker-leave"),
    path("leases/", WorkerView.as_view({"post": "lease"}), name="leases"),
    path("leases/<uuid:token>/", WorkerView.as_view({"delete": "end"}), name="lease"),
    *(
        path(f"leases/<uuid:token>/{name}/", WorkerView.as_view({"post": name.replace("-", "_")}), name=f"lease-{name}")
        for name in ("claim", "renew", "record", "give-back")
    ),
]
