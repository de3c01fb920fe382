from rest_framework.routers import SimpleRouter

from replay.audits.api import SealedRunView

router = SimpleRouter(use_regex_path=False)
router.register("sealed-runs", SealedRunView, "sealed-run")
api = router.urls
