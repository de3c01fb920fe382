"""Sealing an item. The files follow from its record alone, so the same item always seals to the same bytes."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from papayya import __version__
from papayya.core import record as rec
from papayya.core.errors import Refused
from papayya.core.limits import MIB
from papayya.core.sealing import canonical, digest, sha
from papayya.evidence.audit.checks import Subject, checks_for
from papayya.evidence.format import ids, layout, schemas
from papayya.evidence.format.exact import kept
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.reading import Json
from papayya.evidence.producers import items
from papayya.evidence.producers.acts import acts_of, unsealable
from papayya.evidence.producers.items import Act
from papayya.evidence.producers.registry import PAPAYYA

Locate = Callable[[str, str, str], Path]  # a pinned file, from the pin's name, the file's path within it, and its hash
_PLAN = {"steps?": [str], "min_supports?": int, "*": object}


class Sealed:
    """`files` holds every file but the pinned ones, which stay where they are until `write` copies them."""

    def __init__(self, record: Any, version: str = __version__) -> None:
        declared = _declared(record)
        acts, contents, self.pinned_at = acts_of(record, declared.get("min_supports", 1))
        spec = _spec(record, declared, acts)
        plan = items.plan_for(spec)
        trace = items.trace_for(spec, plan, acts)
        self.pins: dict[str, Json] = trace.metadata["pins"]
        if changed := next((name for act in acts for name, pin in act.pins.items() if pin != self.pins[name]), None):
            raise unsealable(f'It pinned "{changed}" twice, with different content. Give each its own name.')
        self.files = {each["content_path"]: contents[each["id"]] for each in trace.evidence}
        report = _report(Subject(plan, trace, _InMemory(self.files), PAPAYYA))
        descriptor = items.descriptor_for(spec)
        meta = {
            "spec_id": spec["id"],
            "plan_id": plan["id"],
            "trace_id": trace.header["id"],
            "producer": items.NAME,
            "producer_version": version,
            "schema_version": 1,
            "preset": None,
            "seed": None,
            "runtime": {"kind": descriptor["kind"], "mode": descriptor["mode"]},
            "runtime_descriptor": descriptor,
            "runtime_fingerprint": digest(descriptor),
            "invariant_checksum": trace.metadata["invariant_checksum"],
        }
        self.run_id = meta["run_id"] = ids.run_id(meta)
        documents = {layout.SPEC: spec, layout.PLAN: plan, layout.REPORT: report, layout.META: meta}
        self.files |= {path: canonical(document) + b"\n" for path, document in documents.items()}
        self.files[layout.TRACE] = ids.trace_bytes(trace)
        self.fingerprint = sha(self.files[layout.TRACE])
        self.files[layout.FINGERPRINT] = f"{self.fingerprint}\n".encode()
        self.hashes = {path: sha(content) for path, content in self.files.items()} | items.pinned_files(trace)
        self.files[layout.MANIFEST] = canonical(self.hashes) + b"\n"
        self.manifest_digest = self.hashes[layout.MANIFEST] = sha(self.files[layout.MANIFEST])
        if len(self.files[layout.TRACE]) > layout.PARSED_BYTES or len(self.hashes) > layout.MOST_FILES:
            limit = f"{layout.PARSED_BYTES // MIB} MiB of trace or {layout.MOST_FILES:,} files"
            raise unsealable(f"The sealed run would have over {limit}. Split the work into smaller items.")

    def write(self, out: Path, locate: Locate) -> None:
        """All of it or nothing, and never over another run."""
        if os.path.lexists(out) and (not out.is_dir() or any(out.iterdir())):
            if out.is_dir() and Folder(out).digest() == digest(self.hashes):
                return
            raise Refused(f"{out} is not empty, and a sealed run is never written over. Name a new directory.")
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".sealing-", dir=out.absolute().parent) as scratch:
            draft = Path(scratch, "run")
            for path in self.hashes:
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
            for path, content in self.files.items():
                (draft / path).write_bytes(content)
            self._copy_pins(draft, locate)
            if out.is_dir():  # it may be someone's working directory, so it stays
                for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == layout.MANIFEST):
                    shutil.move(entry, out)
            else:
                draft.rename(out)

    def _copy_pins(self, draft: Path, locate: Locate) -> None:
        copied = {}
        for name, pin in self.pins.items():
            for path, sha256 in pin["files"].items():
                source = copied[f"provenance/{name}/{path}"] = locate(name, path, sha256)
                if source.is_file():
                    shutil.copyfile(source, draft / "provenance" / name / path)
        written = Folder(draft)
        for path, source in copied.items():
            if problem := written.problem(path, self.hashes[path]):
                name = path.split("/")[1]
                message = f'The item pinned "{name}", and {source} {problem}.'
                raise Refused(f"{message} Say where the pinned copy is with --pin {name}=PATH.", code="pin_missing")


class _InMemory(Folder):
    def __init__(self, files: dict[str, bytes]) -> None:
        self._contents, self.files, self.irregular = files, dict.fromkeys(files, ""), {}

    def sha(self, path: str, span: tuple[int, int] | None = None) -> str:
        return sha(self._contents[path][slice(*span or (None,))])

    def size(self, path: str) -> int:
        return len(self._contents[path])


def _declared(record: Any) -> Json:
    if not record or not rec.last_step(record):
        raise unsealable("It has not finished. Wait until it has.")
    declared = record.get("plan", {})
    if problem := schemas.fault(declared, _PLAN, "plan"):
        raise unsealable(f"Its record is malformed: {problem}. Record it with the SDK.")
    if record.get("steps_dropped") or "grounding_loss" in declared:
        raise unsealable("Some of its steps or evidence were over a limit, and were not recorded. Split the work.")
    return declared


def _spec(record: Json, declared: Json, acts: list[Act]) -> Json:
    observed = [act.label for act in acts[:-1] if "parent" not in act.detail]
    labels = [label for label in declared.get("steps", observed) if label != rec.OUTPUT or label in observed]
    constraints: Json = {
        **{key: record.get(key) for key in ("agent", "agent_version", "item_id", "partition_key")},
        **{key: kept(record[key]) for key in ("input", "input_ref", "input_source", "input_loss") if key in record},
        "item": record["id"],
        "steps": list(dict.fromkeys(labels)),
        "steps_declared": "steps" in declared,
        "min_supports_per_claim": declared.get("min_supports", 1),
    }
    spec = {"description": f"{record['agent']} on {record.get('item_id') or record['id']}", "constraints": constraints}
    return ids.with_id("spec", spec | {"expected_output_type": items.SPEC_TYPE, "expected": None, "version": 1})


def _report(subject: Subject) -> Json:
    found = {check.name: check.run(subject, "strict") for check in checks_for(PAPAYYA)}
    # The wording of a failure is left out, so that a better message never changes a sealed byte.
    failures = [
        {"severity": each.severity, "message": name, "invariant_id": each.invariant_id}
        for name in found
        for each in found[name]
    ]
    checks: list[Json] = [
        {"name": name, "passed": not failed, "details": None, "metrics": {}} for name, failed in found.items()
    ]
    counts = {"failures": len(failures), "checks_failed": sum(map(bool, found.values())), "checks_total": len(found)}
    report = {"checks": checks, "failures": failures, "trace_id": None}
    return report | {"id": ids.report_id(report), "summary_metrics": {key: float(n) for key, n in counts.items()}}
