from rest_framework.routers import SimpleRouter

from papayya.intake.api import IntakeView
from papayya.intake.otlp.api import ImportView, RulesView, TraceView
from papayya.intake.published.api import PublishedView

router = SimpleRouter(use_regex_path=False)
router.register("", RulesView, "otlp")
router.register("", ImportView, "otlp-import")
router.register("", IntakeView, "intake")
api = router.urls

top = SimpleRouter(trailing_slash=False, use_regex_path=False)
top.register("v1", TraceView, "traces")
top.register("v1", PublishedView, "published")
root = top.urls
