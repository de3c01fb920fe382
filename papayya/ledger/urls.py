from rest_framework.routers import SimpleRouter

from papayya.ledger.api import IngestView, ProjectView, RateView

router = SimpleRouter(use_regex_path=False)
router.register("ingest", IngestView, "ingest")
router.register("", ProjectView, "project")
router.register("rates", RateView, "rate")
api = router.urls
