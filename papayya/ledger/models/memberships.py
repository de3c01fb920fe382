from __future__ import annotations

from django.conf import settings
from django.db import models

from papayya.ledger.models.projects import Project


class Membership(models.Model):
    """A person's role in one project. `papayya.site.admin.access` says what each role may do."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, default="viewer")

    class Meta:
        db_table = "ledger_project_members"
        unique_together = [("project", "user")]
