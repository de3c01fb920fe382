"""The two checks that open evidence files: their hashes, and the spans that claims cite in them."""

from __future__ import annotations

from collections.abc import Iterator

from papayya.core.text import counted
from papayya.evidence.format import layout
from papayya.evidence.format.findings import CORRUPTION, Fault, Unreadable, short
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.layout import TRACE
from papayya.evidence.format.reading import Json, Trace
from papayya.evidence.producers import corpus


def evidence_faults(folder: Folder, trace: Trace) -> Iterator[Fault]:
    for evidence in trace.evidence:
        path = evidence["content_path"]
        if not layout.stays_inside(path):
            yield Fault(f'The evidence path "{short(path)}" does not stay in the directory.', kind=CORRUPTION)
        elif problem := folder.problem(path, evidence["sha256"]):
            yield Fault(f"{path} {problem}, so the evidence is not what the run saw.", path, CORRUPTION)


def span_faults(folder: Folder, trace: Trace) -> Iterator[str | Fault]:
    by_id = {evidence["id"]: evidence for evidence in trace.evidence}
    rows = corpus.stored_chunks(folder, {evidence["chunk_id"] for evidence in by_id.values()})
    for evidence in by_id.values():
        path, row = evidence["content_path"], rows.get(evidence["chunk_id"])
        if row and path in folder.files:
            if [row["start_byte"], row["end_byte"]] != evidence["span"]:
                yield f"Evidence {short(evidence['id'])} has another span than its row of {layout.CHUNKS}."
            if folder.problem(path, row["chunk_sha256"]):
                yield Fault(f"{path} has another hash than its row of {layout.CHUNKS}.", path, CORRUPTION)
    for claim in trace.claims:
        for support in (each for each in claim["supports"] if each["kind"] == "evidence"):
            if fault := _span_fault(support, by_id.get(support["ref_id"]), folder):
                yield fault._replace(message=f"Claim {short(claim['id'])} cites {fault.message}.")


def _span_fault(support: Json, evidence: Json | None, folder: Folder) -> Fault | None:
    start, end = support["span"]
    cited = f"bytes {short(start)}-{short(end)} of {short(support['ref_id'])}"
    if evidence is None:
        return Fault(f"{cited}, which is not registered evidence")
    path = evidence["content_path"]
    at_fault = path if layout.stays_inside(path) else TRACE
    try:
        size = folder.size(path)
        if not 0 <= start < end <= size:
            problem = f"which has {counted(size, 'byte')}" if start < end else "which is an empty span"
        elif start < evidence["span"][0] or end > evidence["span"][1]:
            problem = f"outside the evidence's own span, {short(evidence['span'][0])}-{short(evidence['span'][1])}"
        elif folder.sha(path, (start, end)) != support["snippet_sha256"]:
            problem = "which do not hash to its snippet hash"
        else:
            return None
    except Unreadable as why:
        return Fault(f"{cited}, whose file {why}", at_fault, CORRUPTION)
    drifted = folder.problem(path, evidence["sha256"])  # then the file is at fault, and not the claim
    return Fault(f"{cited}, {problem}", *((at_fault, CORRUPTION) if drifted else ()))
