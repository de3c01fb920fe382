from rest_framework.routers import SimpleRouter

from recovery.checks.api import CheckView, FindingView
from recovery.cohorts.api import PreviewView
from recovery.probes.api import ProbeView
from recovery.triage.api import ItemView, TriageView

router = SimpleRouter(use_regex_path=False)
router.register("items", ItemView, "item")
router.register("triage", TriageView, "triage")
router.register("checks", CheckView, "check")
router.register("findings", FindingView, "finding")
router.register("probes", ProbeView, "probe")
router.register("previews", PreviewView, "preview")
api = router.urls
