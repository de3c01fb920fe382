from rest_framework.routers import SimpleRouter

from recovery.drift.api import BaselineView, EpisodeView, NoticeView, ScanView

router = SimpleRouter(use_regex_path=False)
router.register("drift/scan", ScanView, "scan")
router.register("drift/baselines", BaselineView, "baseline")
router.register("drift/notices", NoticeView, "notice")
router.register("drift/episodes", EpisodeView, "episode")
api = router.urls
