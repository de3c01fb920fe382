from rest_framework.routers import SimpleRouter

from signals.api import SignalView

router = SimpleRouter(use_regex_path=False)
router.register("signals", SignalView, "signal")
api = router.urls
