from __future__ import annotations

from django.db import models


class Heartbeat(models.Model):
    """When a task from beat last ran on a queue, which shows that beat, the broker and a worker were all alive."""

    queue = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField()
