"""The exit criteria: whether a new run recovers from a failed one, and how the two differ."""

from __future__ import annotations

from collections.abc import Callable

from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.evidence.audit.auditing import Examined, audit
from papayya.evidence.audit.preserving import unchanged_since_preserved
from papayya.evidence.audit.tracediff import diff
from papayya.evidence.format.findings import short
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.layout import BOUNDARIES, MANIFEST, VERIFICATION
from papayya.evidence.format.reading import Json
from papayya.evidence.replay.relation import why_unrelated
from papayya.evidence.replay.replaying import replay

CRITERIA = {
    "manifest": "Each file matches its manifest entry",
    "fingerprint": "The stored fingerprint is that of the trace",
    "checksum": "The invariant checksum covers the kept plan, trace and runtime",
    "verification": "Verification finds no failure under the policy",
    "pinned_replay": "Replay uses only recorded results and pinned artifacts",
    "replay_fingerprint": "The replayed fingerprint equals the original",
}
_UNSEALED = ("manifest", "known_manifest")


def recovery(new: Examined, report: Json, old: Examined, replayed: Callable[[], Json] | None = None) -> Json:
    """`report` is the audit of `new`. `replayed` replays it, where that is to run the agent's code."""
    if new.folder.root == old.folder.root:
        raise Refused("A run cannot recover itself. Name the failed run after --recovers, and the new one before it.")
    before, old_report = old.folder.digest(), audit(old, report["policy"])
    outcomes = [*_of_the_files(report), *_of_the_replay(replayed or (lambda: replay(new, strict=True)))]
    criteria = [
        {"name": name, "criterion": sentence, "passed": passed, "detail": detail}
        for (name, sentence), (passed, detail) in zip(CRITERIA.items(), outcomes, strict=True)
    ]
    preserved = unchanged_since_preserved(old.folder)
    unchanged = Folder(old.folder.root).digest() == before and preserved is not False
    shown = ("path", "ok", "boundary", "kind", "files", "run_id", "fingerprint", "manifest_digest")
    unrelated = why_unrelated(new, old)
    return {
        "ok": report["ok"] and unchanged and not unrelated and all(each["passed"] for each in criteria),
        "unrelated": unrelated,
        "criteria": criteria,
        "old": {
            **{key: old_report[key] for key in shown},
            "digest": before,
            "unchanged": unchanged,
            "preserved": preserved is not None,
            "intact": old.integrity.ok,
        },
        "comparison": {
            "same_spec": bool(old.run.spec and new.run.spec and old.run.spec["id"] == new.run.spec["id"]),
            "boundaries": {
                name: {"old": old_report["boundaries"][name], "new": report["boundaries"][name]} for name in BOUNDARIES
            },
            "files": _files(old.folder, new.folder),
            "diff": diff(old.run.trace, new.run.trace) if old.run.trace and new.run.trace else None,
        },
    }


def _of_the_files(report: Json) -> list[tuple[bool, str]]:
    def first(wanted: Callable[[Json], bool], otherwise: str = "A file that it needs cannot be read.") -> str:
        return next((finding["message"] for finding in report["findings"] if wanted(finding)), otherwise)

    integrity, names = report["integrity"], {check["name"] for check in report["checks"]}
    verified = all(check["passed"] for check in report["checks"]) and report["boundaries"][VERIFICATION] is True
    results = [
        (
            integrity["manifest"],
            f"manifest {short(report['manifest_digest'])}",
            first(lambda finding: finding["check"] in _UNSEALED or finding["file"] == MANIFEST),
        ),
        (integrity["fingerprint"], short(report["fingerprint"]), first(lambda f: f["check"] == "fingerprint")),
        (integrity["checksum"], "", first(lambda finding: finding["check"] == "invariant_checksum")),
        (
            verified,
            f"{counted(len(names), 'check')}, policy {report['policy']}",
            first(lambda finding: finding["check"] in names or finding["boundary"] == VERIFICATION),
        ),
    ]
    return [(bool(passed), good if passed else bad) for passed, good, bad in results]


def _of_the_replay(replayed: Callable[[], Json]) -> list[tuple[bool, str]]:
    try:
        result = replayed()
    except Refused as refusal:
        if refusal.code not in ("non_replayable", "quarantined"):
            raise
        return [(False, refusal.message), (False, "It was not replayed.")]
    original, again = (short(result["fingerprints"][side]) for side in ("original", "replayed"))
    return [
        (not result["problems"], next(iter(result["problems"]), result["note"])),
        (result["fingerprints_match"], again if result["fingerprints_match"] else f"{original} became {again}"),
    ]


def _files(old: Folder, new: Folder) -> dict[str, list[str]]:
    before, after = old.listing(), new.listing()
    return {
        "changed": sorted(path for path in before if path in after and before[path] != after[path]),
        "added": sorted(after.keys() - before.keys()),
        "removed": sorted(before.keys() - after.keys()),
    }
