"""API keys. A key is 256 random bits, so one fast hash protects it; the key itself is shown once and never stored."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.text import clip, identifier
from papayya.ledger import audit
from papayya.ledger.models import ApiKey, Project

PREFIX = "cpk_"


@transaction.atomic
def create_key(project: Project, name: str, scopes: Iterable[str], *, actor: str) -> tuple[ApiKey, str]:
    wanted = set(scopes)
    if not wanted or not wanted <= set(ApiKey.SCOPES):
        raise Refused(f"A key needs one or more of the scopes {', '.join(ApiKey.SCOPES)}, and no other.")
    secret = PREFIX + secrets.token_urlsafe(32)
    key = ApiKey.objects.create(
        project=project,
        name=clip(identifier(name, "name"), 100),
        hint=secret[:10],
        digest=_digest(secret),
        scopes=[scope for scope in ApiKey.SCOPES if scope in wanted],
    )
    audit.note(project, actor, "key.create", key, scopes=key.scopes)
    return key, secret


@transaction.atomic
def revoke_key(key: ApiKey, *, actor: str) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit.note(key.project, actor, "key.revoke", key)


def find_key(secret: str) -> ApiKey | None:
    return ApiKey.objects.select_related("project").filter(digest=_digest(secret), revoked_at=None).first()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
