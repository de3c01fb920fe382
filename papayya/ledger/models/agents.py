from __future__ import annotations

from django.db import models
from django.utils import timezone

from papayya.ledger.models.projects import Project


class Agent(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="agents")
    name = models.CharField(max_length=255)
    current_version = models.ForeignKey("AgentVersion", models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    archived_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_agent_a_name")]

    def __str__(self) -> str:
        return self.name


class Bundle(models.Model):
    """A deployed folder. It is kept in the database so that every worker machine can reach it."""

    project = models.ForeignKey(Project, models.CASCADE)
    digest = models.CharField(max_length=64)
    archive = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_bundle_a_digest")]


class AgentVersion(models.Model):
    """One state of an agent's code."""

    class Home(models.TextChoices):
        NOWHERE = "", "not deployed"  # only a name that records have carried
        SERVER = "server", "deployed here"
        WORKER = "worker", "the user's own worker"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="versions")
    name = models.CharField(max_length=255)
    home = models.CharField(max_length=10, choices=Home, blank=True, default=Home.NOWHERE)
    bundle = models.ForeignKey(Bundle, models.RESTRICT, null=True, blank=True)
    entry = models.CharField(max_length=255, blank=True)  # the file in the bundle that defines the agent
    concurrency = models.PositiveIntegerField(default=1)
    max_duration_seconds = models.FloatField(default=300)
    worker_seen_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="one_version_a_name")]

    def __str__(self) -> str:
        return self.name


class Deployment(models.Model):
    """The moment at which a version became its agent's current one."""

    version = models.ForeignKey(AgentVersion, models.CASCADE, related_name="deployments")
    at = models.DateTimeField(default=timezone.now)
