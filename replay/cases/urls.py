from django.urls import path
from rest_framework.routers import SimpleRouter

from replay.cases import admin
from replay.cases.api import CaseView

router = SimpleRouter(use_regex_path=False)
router.register("cases", CaseView, "case")
api = router.urls

pages = [
    path("cases/case/open/", admin.open_case, name="cases_case_open"),
    path("cases/case/<object_id>/change/", admin.detail, name="cases_case_change"),
    path("cases/case/<object_id>/report/", admin.download_report, name="cases_case_report"),
    path("cases/case/<object_id>/note/", admin.note, name="cases_case_note"),
    path("cases/case/<object_id>/assign/", admin.assign, name="cases_case_assign"),
    path("cases/case/<object_id>/dismiss/", admin.dismiss, name="cases_case_dismiss"),
    path("cases/case/<object_id>/resolve/", admin.resolve, name="cases_case_resolve"),
    path("cases/case/<object_id>/reopen/", admin.reopen, name="cases_case_reopen"),
]
