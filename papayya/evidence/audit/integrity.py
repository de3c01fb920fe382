"""Is this what was sealed? The manifest, the fingerprint and the invariant checksum, in that order."""

from __future__ import annotations

import codecs
from typing import Any

from papayya.core.limits import MIB
from papayya.core.sealing import canonical, sha
from papayya.evidence.format import ids, layout
from papayya.evidence.format.findings import Finding, Unreadable, short
from papayya.evidence.format.layout import FINGERPRINT, MANIFEST, META, PACKAGING, PLAN, REPLAY, TRACE
from papayya.evidence.format.reading import Run


class Integrity:
    """Each of the three is True, False, or None where a file that it needs cannot be read."""

    def __init__(self, run: Run, known_manifest: str | None = None) -> None:
        self._run, self._folder = run, run.folder
        self.findings: list[Finding] = []
        self.files: dict[str, list[str]] = {"altered": [], "absent": [], "untracked": []}
        self.manifest_digest, self.trace_digest = self._sha(MANIFEST), self._sha(TRACE)
        self.manifest = self._check_manifest(known_manifest)
        self.fingerprint = self._check_fingerprint()
        self.checksum = self._check_checksum()
        self.ok = bool(self.manifest and self.fingerprint and self.checksum)

    def as_json(self) -> dict[str, Any]:
        parts = {"manifest": self.manifest, "fingerprint": self.fingerprint, "checksum": self.checksum}
        return {"ok": self.ok, **parts, **self.files}

    def _sha(self, path: str) -> str | None:
        try:
            return self._folder.sha(path)
        except Unreadable:
            return None

    def _check_manifest(self, known: str | None) -> bool:
        listed = self._run.manifest
        if known and known != self.manifest_digest:
            message = f"{MANIFEST} is not the one known for this run, {short(known)}: it was changed or re-sealed."
            self.files["altered"].append(MANIFEST)
            self.findings.append(Finding(PACKAGING, MANIFEST, "known_manifest", message))
        elif listed is None:
            self.files["altered" if self.manifest_digest else "absent"].append(MANIFEST)
        elif sha(canonical(listed) + b"\n") != self.manifest_digest:
            self._fault("altered", MANIFEST, "is not canonical JSON, so it was edited or saved again")
        if listed is None:
            return False
        for path, sealed in listed.items():
            if not layout.stays_inside(path):
                self._fault("altered", MANIFEST, f'lists "{short(path)}", a path that does not stay in the directory')
            elif path not in self._folder.files and path not in self._folder.irregular:
                self._fault("absent", path, "is in the manifest, and is absent")
            elif problem := self._folder.problem(path, sealed):
                self._fault("altered", path, f"is altered: it {problem}{self._by_an_editor(path, sealed)}")
        for path in sorted([*self._folder.files, *self._folder.irregular]):
            if path not in listed and layout.is_sealed(path):
                self._fault("untracked", path, "is untracked: the manifest does not list it")
        return not self.findings

    def _fault(self, state: str, path: str, problem: str) -> None:
        if path != MANIFEST or path not in self.files[state]:
            self.files[state].append(path)
        self.findings.append(Finding(PACKAGING, path, "manifest", f"{path} {problem}."))

    def _by_an_editor(self, path: str, sealed: str) -> str:
        """Git and editors make these changes unasked, and they are the commonest damage."""
        try:
            content = self._folder.read(path) if self._folder.size(path) < 16 * MIB else b""
        except Unreadable:
            return ""
        plain = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        if content and sealed in map(sha, (plain, plain.removesuffix(b"\n"), plain + b"\n")):
            return " (only line ends or a byte order mark differ, as after git's autocrlf or an editor)"
        return ""

    def _check_fingerprint(self) -> bool | None:
        stated = self._run.fingerprint
        if stated is None or self.trace_digest is None:
            return None
        if stated != self.trace_digest:
            message = f"{TRACE} hashes to {short(self.trace_digest)}, but {FINGERPRINT} holds {short(stated)}."
            suspects = [path for path in (TRACE, FINGERPRINT) if path in self.files["altered"]] or [FINGERPRINT]
            self.findings += [Finding(PACKAGING, path, "fingerprint", message) for path in suspects]
        return stated == self.trace_digest

    def _check_checksum(self) -> bool | None:
        run = self._run
        if not (run.plan and run.trace and run.meta):
            return None
        fresh = ids.checksum(run.plan, run.trace.evidence, run.meta["runtime_descriptor"])
        in_header = run.trace.metadata.get("invariant_checksum")
        for holder, stated in ((META, run.meta.get("invariant_checksum", in_header)), (TRACE, in_header)):
            if stated != fresh:
                message = f"Plan, evidence order and runtime hash to {short(fresh)}, but {holder} has {short(stated)}."
                self.findings += [
                    Finding(REPLAY, path, "invariant_checksum", message, invariant_id="INV-DET-001")
                    for path in (PLAN, TRACE, META)
                ]
                return False
        return True
