from rest_framework.routers import SimpleRouter

from recovery.drift.api import BaselineView, EpisodeView, NoticeView, ScanView
from recovery.drift.silence.api import HeartbeatView, SilenceView

router = SimpleRouter(use_regex_path=False)
router.register("drift/scan", ScanView, "scan")
router.register("drift/baselines", BaselineView, "baseline")
router.register("drift/notices", NoticeView, "notice")
router.register("drift/episodes", EpisodeView, "episode")
router.register("drift/heartbeats", HeartbeatView, "heartbeat")
router.register("drift/silences", SilenceView, "silence")
api = router.urls
