import logging
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.db import connections
from django.db.models.signals import post_migrate

from papayya.site import broker

logger = logging.getLogger(__name__)


class OperationsConfig(AppConfig):
    name = "papayya.operations"

    def ready(self) -> None:
        post_migrate.connect(_store_settings, sender=self)
        checks.register(_check_broker, checks.Tags.security, deploy=True)
        for warning in _check_broker():
            logger.warning("%s %s", warning.msg, warning.hint)


def _store_settings(using: str, **signal: Any) -> None:
    """At every `migrate`, because a restored dump does not bring them."""
    database: Any = connections[using]
    if database.vendor == "postgresql":
        database.store_settings()


def _check_broker(**options: Any) -> list[checks.CheckMessage]:
    if not broker.is_unverified(settings.CELERY_BROKER_URL):
        return []
    problem = "CELERY_BROKER_URL uses TLS without checking the certificate of Redis."
    hint = "End the URL with ?ssl_cert_reqs=required, and add &ssl_ca_certs=FILE for a private CA."
    return [checks.Warning(problem, hint=hint, id="papayya.W001")]
