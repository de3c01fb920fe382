from django.db import models
from django.utils import timezone


class LoginAttempt(models.Model):
    """A recent login that has not succeeded. It is a row, so that every web process counts the same ones."""

    username = models.CharField(max_length=64)  # a digest, since people type passwords into that field
    address = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)
