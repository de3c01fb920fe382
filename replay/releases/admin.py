from __future__ import annotations

from django.contrib import admin

from papayya.site.admin import RecordAdmin
from replay.releases import reports
from replay.releases.models import Release


@admin.register(Release)
class ReleaseAdmin(RecordAdmin):
    sidebar = ("", "Releases", "rocket_launch")
    list_display = ("uuid", "state", "released", "created_by", "created_at")
    fields = ("uuid", "state", "pause_reason", "released", "verdicts", "created_by", "created_at")

    def verdicts(self, release: Release) -> str:
        return ", ".join(f"{n:,} {verdict.replace('_', ' ')}" for verdict, n in reports.verdict_counts(release).items())
