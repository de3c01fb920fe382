from rest_framework.routers import SimpleRouter

from replay.releases.api.releases import ReleaseView, ResultView
from replay.releases.api.results import FeedView

router = SimpleRouter(use_regex_path=False)
router.register("releases", ReleaseView, "release")
router.register("releases", ResultView, "release-result")
router.register("results", FeedView, "result")
api = router.urls
