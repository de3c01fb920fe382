"""The manifests that the server knows. They expose a copy that was edited and sealed again, which looks intact."""

from __future__ import annotations

import uuid

from papayya.core.errors import Refused
from papayya.core.record import Record
from papayya.evidence.sealing import Sealed
from papayya.ledger.models import Item, ItemRecord, Project
from replay.audits.models import SealedRun


def item_named(project: Project, id: str | None) -> Item | None:
    try:
        return Item.objects.filter(project=project, uuid=uuid.UUID(id or "")).first()
    except ValueError:
        return None


def record_of(item: Item) -> Record | None:
    stored = ItemRecord.objects.filter(item=item, item__state=Item.State.FINISHED, item__purged_at=None).first()
    return stored.load() if stored else None


def ledger_manifest(run: SealedRun, version: str | None) -> str:
    """The manifest digest that the run's item seals to, if this server has the item."""
    if run.origin == SealedRun.Origin.SEALED:
        return run.manifest_digest
    try:
        return Sealed(record_of(run.item), version).manifest_digest if run.item and version else ""
    except Refused:
        return ""


def known_manifest(run: SealedRun, from_ledger: str) -> str:
    """The digest that the run's manifest should have, if it has another."""
    same = SealedRun.objects.filter(project=run.project, run_id=run.run_id, known_manifest="")
    same = same.exclude(run_id="").exclude(manifest_digest="").order_by("-intact", "pk")
    if run.manifest_digest in ("", from_ledger) or same.filter(manifest_digest=run.manifest_digest).exists():
        return ""
    first = same.only("manifest_digest", "fingerprint", "intact").first()
    # A damaged copy may have a damaged manifest, so it speaks only against a copy with another trace.
    if first and (first.intact or first.fingerprint not in ("", run.fingerprint)):
        return first.manifest_digest
    return from_ledger
