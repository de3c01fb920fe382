"""The files of a sealed run, the boundaries that own them, and the limits on both."""

from __future__ import annotations

import re

from papayya.core.limits import MIB

SPEC, PLAN, TRACE, REPORT = "spec.json", "plan.json", "trace.jsonl", "verify.json"
FINGERPRINT, META, MANIFEST = "fingerprint.txt", "run_meta.json", "manifest.json"
REPLAYED_TRACE = "replay/trace.jsonl"
CORPUS, CHUNKS = "provenance/corpus.jsonl", "provenance/chunks.jsonl"
INDEX, PROVENANCE = "provenance/index/bm25_index.json", "provenance/retrieval_provenance.json"

BOUNDARIES = ("input", "planning", "execution", "grounding", "verification", "packaging", "replay")
INPUT, PLANNING, EXECUTION, GROUNDING, VERIFICATION, PACKAGING, REPLAY = BOUNDARIES
OWNERS = {
    SPEC: INPUT,
    PLAN: PLANNING,
    TRACE: EXECUTION,
    REPORT: VERIFICATION,
    FINGERPRINT: PACKAGING,
    META: PACKAGING,
    MANIFEST: PACKAGING,
}

MOST_FILES = 50_000
PARSED_BYTES = 256 * MIB  # of a file that is read whole; one that is only hashed has no limit
UNPACKED_BYTES = 1024 * MIB
JSON_DEPTH = 230  # a recorded value, inside its event

_DRIVE = re.compile("[A-Za-z]:")


def is_sealed(path: str) -> bool:
    """Whether the manifest must list it. The others are written after sealing."""
    return path not in (MANIFEST, "verify.verify.json") and not path.startswith("replay/")


def stays_inside(path: str) -> bool:
    plain = "\\" not in path and "\x00" not in path and not _DRIVE.match(path)
    return plain and not {"", ".", ".."} & set(path.split("/"))
