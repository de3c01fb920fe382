from __future__ import annotations

import logging
import time
import uuid
from datetime import timedelta

from django.utils import timezone

from papayya.alerts import senders
from papayya.alerts.models import Delivery
from papayya.core.text import clip
from papayya.ledger import claims
from papayya.site.celery import periodic

PAUSES = (10, 30, 120, 600, 1_800, 3_600, 7_200, 14_400, 28_800)  # seconds before each attempt but the first
_CLAIM_SECONDS = 120
_TURN_SECONDS = 5
logger = logging.getLogger(__name__)


@periodic(10)
def send_alerts() -> None:
    """Send what is due. `announce` asks for this at once; beat's turn is the sweep, and the retry."""
    deadline = time.monotonic() + _TURN_SECONDS
    while time.monotonic() < deadline:
        token = uuid.uuid4()
        pending = Delivery.objects.filter(state=Delivery.State.PENDING)
        # A channel that hangs has one attempt in flight, and so holds up one thread and no other channel.
        busy = list(pending.filter(claim_expires_at__gte=timezone.now()).values_list("channel", flat=True))
        due = pending.filter(due_at__lte=timezone.now()).exclude(channel__in=busy).order_by("attempts", "pk")
        if not claims.claim(due, token, _CLAIM_SECONDS):
            return
        for delivery in pending.filter(claim_token=token).select_related("alert__project", "channel"):
            claims.let_go(Delivery.objects.filter(pk=delivery.pk), token, **_attempt(delivery))


def _attempt(delivery: Delivery) -> dict[str, object]:
    try:
        senders.send(delivery.alert, delivery.channel)
    except senders.Undelivered as error:
        problem = str(error)
    except Exception as error:
        logger.exception("Alert %s could not be sent.", delivery.alert.uuid)
        problem = f"Sending raised {type(error).__name__}. The server's log has the details."
    else:
        return {"state": Delivery.State.SENT, "sent_at": timezone.now(), "error": ""}
    if delivery.attempts > len(PAUSES):
        logger.error("Gave up sending alert %s to %s. %s", delivery.alert.uuid, delivery.channel, problem)
        return {"state": Delivery.State.FAILED, "error": clip(problem)}
    return {"due_at": timezone.now() + timedelta(seconds=PAUSES[delivery.attempts - 1]), "error": clip(problem)}
