from __future__ import annotations

from django.conf import settings
from django.db import models
from django.utils import timezone


class Project(models.Model):
    """Owns keys, rate card, quota and all data. Nothing crosses projects."""

    name = models.CharField(max_length=100, unique=True)
    monthly_quota = models.PositiveIntegerField(
        null=True, blank=True, help_text="Items that run and release may execute in a UTC month. Empty is unlimited."
    )
    members = models.ManyToManyField(
        settings.AUTH_USER_MODEL, through="Membership", blank=True, related_name="projects"
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        return self.name


class Sequence(models.Model):
    """The last number given to a finished item. Its row lock is what puts a project's items in commit order."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True)
    last = models.BigIntegerField(default=0)


class Usage(models.Model):
    """The quota that a project has reserved in one month."""

    project = models.ForeignKey(Project, models.CASCADE)
    month = models.DateField()
    used = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "month"], name="one_usage_a_month")]


class ApiKey(models.Model):
    SCOPES = ("record", "read", "operate", "deploy", "work")

    project = models.ForeignKey(Project, models.CASCADE, related_name="keys")
    name = models.CharField(max_length=100)
    hint = models.CharField(max_length=12, editable=False)  # the key's first characters
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scopes = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.name} ({self.hint}…)"


class AuditEntry(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="audit_log")
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=200)  # "user:NAME", "key:NAME" or "system"
    action = models.CharField(max_length=60)
    subject = models.CharField(max_length=255, db_index=True)
    detail = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "audit log"

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"
