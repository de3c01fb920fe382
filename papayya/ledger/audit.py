from __future__ import annotations

from typing import Any

from papayya.core.text import clip
from papayya.ledger.models import AuditEntry, Project

SYSTEM = "system"


def note(project: Project, actor: str, action: str, subject: object, **detail: Any) -> None:
    """Say who did what. Call it in the transaction that makes the change; `detail` holds no payload values."""
    AuditEntry.objects.create(
        project=project, actor=clip(actor, 200), action=action, subject=clip(str(subject)), detail=detail
    )
