from rest_framework.routers import SimpleRouter

from replay.repairs.api.evidence import AdapterView, IncidentView, IntegrationView, ObservationView
from replay.repairs.api.proposals import DatasetView, IncidentRepairView, ProposalView, ReplayView

router = SimpleRouter(use_regex_path=False)
router.register("integrations", IntegrationView, "integration")
router.register("adapters", AdapterView, "adapter")
router.register("observations", ObservationView, "observation")
router.register("incidents", IncidentView, "incident")
router.register("incidents", IncidentRepairView, "incident-repair")
router.register("datasets", DatasetView, "dataset")
router.register("proposals", ProposalView, "proposal")
router.register("replays", ReplayView, "replay")
api = router.urls
