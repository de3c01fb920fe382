from django.urls import path
from rest_framework.routers import SimpleRouter

from papayya.operations.api import MetricsView, PurgeView, RetentionView
from papayya.operations.readiness import readyz

router = SimpleRouter(use_regex_path=False)
router.register("purges", PurgeView, "purge")
router.register("", RetentionView, "retention")
api = router.urls

top = SimpleRouter(trailing_slash=False, use_regex_path=False)
top.register("", MetricsView, "metrics")
root = [path("readyz", readyz, name="readyz"), *top.urls]
