"""Storing a sealed run, whether it is uploaded or sealed from an item, and asking for its audit."""

from __future__ import annotations

import tempfile
import uuid
from pathlib import Path
from typing import IO, Any

from django.core.files import File
from django.db import transaction
from django.http import FileResponse
from django.utils.text import slugify

from papayya.core.errors import Refused, not_found
from papayya.core.text import clip
from papayya.evidence.audit.auditing import Examined
from papayya.evidence.format import archives
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.opening import only_run_in
from papayya.evidence.producers.acts import unsealable
from papayya.evidence.sealing import Sealed
from papayya.ledger import audit, claims, locks
from papayya.ledger.models import Item, Project
from papayya.sdk.bundle.archive import unpack
from papayya.site.celery import after_commit
from replay.audits import manifests
from replay.audits.models import Correction, SealedRun
from replay.audits.tasks import audit_sealed_runs

MOST_LINKS = 50


def find_run(project: Project, id: str) -> SealedRun:
    try:
        return SealedRun.objects.get(project=project, uuid=uuid.UUID(id))
    except (ValueError, SealedRun.DoesNotExist):
        raise not_found(f'No sealed run has the id "{clip(id, 60)}". The admin lists the sealed runs.') from None


def upload(project: Project, archive: IO[bytes], name: str, *, actor: str, **terms: Any) -> tuple[SealedRun, bool]:
    """The kept run, and whether it is new. `terms` are those of `ask_for_audit`."""
    with archives.unpacked(archive, name) as root:
        return _keep(project, only_run_in(root, name), archive, name, SealedRun.Origin.UPLOADED, actor, terms)


def seal(item: Item, *, actor: str, **terms: Any) -> tuple[SealedRun, bool]:
    if item.purged_at:
        raise unsealable("Its values were purged, so there is no evidence to keep.")
    sealed = Sealed(manifests.record_of(item))
    with tempfile.TemporaryDirectory(prefix="papayya-seal-") as scratch, tempfile.TemporaryFile() as archive:
        deployed = _deployed_files(item, Path(scratch, "code")) if sealed.pins else {}

        def locate(name: str, path: str, sha256: str) -> Path:
            if sha256 not in deployed:
                raise Refused(
                    f'This item pinned "{name}", which is not among the files of its deployed version. '
                    f"Run `papayya seal {item.uuid} --out DIR --upload` on a machine that has the pinned file.",
                    code="pin_missing",
                    status=409,
                )
            return deployed[sha256]

        sealed.write(Path(scratch, "run"), locate)
        archives.pack(folder := Folder(Path(scratch, "run")), archive)
        return _keep(item.project, folder, archive, str(item), SealedRun.Origin.SEALED, actor, terms)


@transaction.atomic
def ask_for_audit(run: SealedRun, *, actor: str, **terms: Any) -> SealedRun:
    """`terms` may give a new `policy`, or one more run that it `recovers`; None there removes all such links.

    An audit that is under way is void.
    """
    locks.lock_admission(run.project)
    if terms.get("recovers", True) is None:
        run.corrects.all().delete()
    if recovers := terms.pop("recovers", None):
        _link(run, recovers)
    run.corrects.update(recovered=None, unrelated=False, recovery_text="")
    fresh = {"state": SealedRun.State.QUEUED, "attempts": 0, "error": ""}
    SealedRun.objects.filter(pk=run.pk).update(**fresh, **claims.UNCLAIMED, **terms)
    run.refresh_from_db()
    audit.note(
        run.project, actor, "sealed_run.audit", run.uuid, policy=run.policy, recovers=recovers and str(recovers.uuid)
    )
    after_commit(audit_sealed_runs)
    return run


@transaction.atomic
def unlink(new: SealedRun, old: SealedRun, *, actor: str) -> None:
    if new.corrects.filter(old=old).delete()[0]:
        audit.note(new.project, actor, "sealed_run.unlink", new.uuid, recovers=str(old.uuid))


def _link(new: SealedRun, old: SealedRun) -> None:
    older = {old.pk}
    while older:
        if new.pk in older:
            raise Refused("A run cannot correct itself, nor one of its own corrections. Make a new run.", status=409)
        older = set(Correction.objects.filter(new__in=older).values_list("old", flat=True))
    new.corrects.filter(old=old).delete()  # so that it is the latest
    if new.corrects.count() >= MOST_LINKS:
        raise Refused(f"A run can correct at most {MOST_LINKS} others. Unlink one on its page.", status=409)
    new.corrects.create(old=old)


def download(run: SealedRun) -> FileResponse:
    suffix = "".join(Path(str(run.archive)).suffixes)
    name = f"{slugify(run.name.removesuffix(suffix))[:60] or 'run'}-{run.digest[:12]}{suffix}"
    try:
        return FileResponse(run.archive.open("rb"), as_attachment=True, filename=name)
    except OSError:
        raise not_found("The archive is no longer in storage. Restore it from a backup, or upload it again.") from None


def _keep(
    project: Project, folder: Folder, archive: IO[bytes], name: str, origin: str, actor: str, terms: dict[str, Any]
) -> tuple[SealedRun, bool]:
    examined = Examined(folder)
    facts = examined.facts()
    of_item = facts["item"] or {}
    run = SealedRun(
        project=project,
        name=clip(name),
        origin=origin,
        digest=folder.digest(),
        created_by=clip(actor, 200),
        producer=clip(f"{facts['producer']['name']} {facts['producer']['version'] or ''}".strip()),
        run_id=clip(facts["run_id"] or ""),
        item=manifests.item_named(project, of_item.get("id")),
        item_name=clip(of_item.get("item_id") or ""),
        tenant=clip(of_item.get("partition_key") or ""),
        manifest_digest=facts["manifest_digest"] or "",
        fingerprint=examined.run.fingerprint or "",
        intact=examined.integrity.ok,
    )
    from_ledger = manifests.ledger_manifest(run, facts["producer"]["version"])
    run.archive.save(f"sealed-runs/{project.pk}/{run.uuid}{archives.suffix_of(archive)}", File(archive), save=False)
    unused = run.archive.name
    try:
        kept, unused = _save(run, from_ledger, actor, terms)
    finally:
        if unused:
            run.archive.storage.delete(unused)
    return kept, kept is run


@transaction.atomic
def _save(run: SealedRun, from_ledger: str, actor: str, terms: dict[str, Any]) -> tuple[SealedRun, str | None]:
    """The row for this content, and the stored archive that it has no use for."""
    locks.lock_admission(run.project)  # so that of two copies, one is the first
    kept = SealedRun.objects.filter(project=run.project, digest=run.digest).first()
    if kept is None:
        run.known_manifest = manifests.known_manifest(run, from_ledger)
        run.save()
        audit.note(run.project, actor, f"sealed_run.{run.origin}", run.uuid, manifest_digest=run.manifest_digest)
        return ask_for_audit(run, actor=actor, **terms), None
    if kept.state == SealedRun.State.UNAUDITED or not kept.archive.storage.exists(kept.archive.name):
        damaged = kept.archive.name
        return ask_for_audit(kept, actor=actor, archive=run.archive.name, **terms), damaged
    held = {"policy": kept.policy, "recovers": kept.last_link and kept.last_link.old}
    if any(held[key] != value for key, value in terms.items()):
        ask_for_audit(kept, actor=actor, **terms)
    return kept, run.archive.name


def _deployed_files(item: Item, folder: Path) -> dict[str, Path]:
    """By hash. A pin's own path is the sender's word, and is never opened here."""
    if not (item.version and item.version.bundle):
        return {}
    unpack(bytes(item.version.bundle.archive), folder)
    return {sha256: folder / path for path, sha256 in Folder(folder).listing().items()}
