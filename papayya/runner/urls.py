from rest_framework.routers import SimpleRouter

from papayya.runner.api import AgentView, DeploymentView, RunView
from papayya.runner.worker_api import LeaseView, WorkerView

router = SimpleRouter(use_regex_path=False)
router.register("agents", AgentView, "agent")
router.register("deployments", DeploymentView, "deployment")
router.register("runs", RunView, "run")
router.register("workers", WorkerView, "worker")
router.register("leases", LeaseView, "lease")
api = router.urls
