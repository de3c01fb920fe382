"""Audits, replays and recoveries, as a terminal shows them."""

from __future__ import annotations

import json
from typing import Any

from papayya.cli import output
from papayya.core.text import clip, counted
from papayya.evidence.audit.tracediff import SECTIONS, at_the_difference
from papayya.evidence.format.findings import CORRUPTION, short

_WORDS = {True: "passed", False: "FAILED", None: "not judged"}
_MOST_LINES = 20  # of one list; --json has more


def verdict(report: dict[str, Any]) -> str:
    if report["ok"]:
        return "passed"
    cause = "corruption" if report["kind"] == CORRUPTION else "a disagreement of reasoning"
    return f"FAILED at {report['boundary']} ({cause})"


def print_audit(report: dict[str, Any]) -> None:
    producer, integrity = report["producer"], report["integrity"]
    output.say(f"{report['path']}: {verdict(report)}")
    output.say(f"  {producer['name']} {clip(producer['version'] or '', 40)}, {short(report['run_id'] or 'no run id')}")
    _heading("Integrity")
    changed = ", ".join(f"{len(integrity[s]):,} {s}" for s in ("altered", "absent", "untracked") if integrity[s])
    rows = [
        [_WORDS[integrity["manifest"]], "manifest", changed or short(report["manifest_digest"])],
        [_WORDS[integrity["fingerprint"]], "fingerprint", short(report["fingerprint"] or "")],
        [_WORDS[integrity["checksum"]], "invariant checksum", ""],
    ]
    output.table(rows, indent="  ")
    _heading(f"Checks (policy {report['policy']})")
    output.table([[_WORDS[c["passed"]], c["name"], c["invariant_id"] or ""] for c in report["checks"]], indent="  ")
    _heading("Boundaries")
    for boundary, passed in report["boundaries"].items():
        output.say(f"  {_WORDS[passed]:<10}  {boundary}")
        said = [_finding(finding) for finding in report["findings"] if finding["boundary"] == boundary]
        _some(list(dict.fromkeys(said)), " " * 16)
    if report["replay"] and "recovery" not in report:
        output.say(f"  {report['replay']['note']}")
    if report["ok"]:
        return
    output.say()
    output.say(f"Earliest failed boundary: {report['boundary']}")
    more = f" and {len(report['files']) - 5:,} more" if len(report["files"]) > 5 else ""
    output.say(f"Files at fault: {', '.join(report['files'][:5])}{more}")
    if report["quarantined"]:
        output.say("Integrity failed, so this is corruption or mutation. The run is quarantined, and is not replayed.")
    output.say(f"Next: {report['next_step']}")


def print_recovery(recovery: dict[str, Any]) -> None:
    old, comparison = recovery["old"], recovery["comparison"]
    _heading("Exit criteria")
    for number, each in enumerate(recovery["criteria"], 1):
        output.say(f"  {number}. {_WORDS[each['passed']]}  {each['criterion']}")
        if each["detail"]:
            output.say(f"{' ' * 13}{each['detail']}")
    _heading(f"The old run, {old['path']}: {verdict(old)}")
    since = "since it was preserved" if old["preserved"] else "by this command"
    output.say(f"  {'unchanged' if old['unchanged'] else 'CHANGED'} {since}: digest {short(old['digest'])}")
    output.say(f"  It {'is still as it was sealed' if old['intact'] else 'fails integrity, as its audit shows'}.")
    _heading(f"Old and new ({'the same spec' if comparison['same_spec'] else 'different specs'})")
    rows = [[name, _WORDS[pair["old"]], _WORDS[pair["new"]]] for name, pair in comparison["boundaries"].items()]
    output.table([["BOUNDARY", "OLD", "NEW"], *rows], indent="  ")
    _some([f"{change:<7}  {path}" for change, paths in comparison["files"].items() for path in paths], "  ")
    if comparison["diff"]:
        print_diff(comparison["diff"])
    output.say()
    if recovery["unrelated"]:
        output.say(f"The runs are unrelated. {recovery['unrelated']}")
    output.say("Recovered." if recovery["ok"] else "Not recovered.")


def print_diff(diff: dict[str, Any]) -> None:
    for section in SECTIONS:
        if total := diff["totals"][section]:
            _heading(f"{section.replace('_', ' ').capitalize()}: {counted(total, 'difference')}")
            _some([_difference(entry) for entry in diff[section]], "  ", total)


def _finding(finding: dict[str, Any]) -> str:
    name = " ".join(filter(None, (finding["check"], finding["invariant_id"])))
    return f"{name}: {clip(finding['message'], 400)}"


def _difference(entry: dict[str, Any]) -> str:
    step = f"{clip(entry['step'], 40)}: " if "step" in entry else ""
    if "change" in entry:
        places = " -> ".join(str(entry[side]) for side in ("before", "after") if side in entry)
        return f"{step}{entry['event']} {entry['change']} (event {places})"
    entry = at_the_difference(entry, 78)
    sides = (json.dumps(entry[side], ensure_ascii=False) if side in entry else "absent" for side in ("before", "after"))
    return f"{step}{clip(entry['path'], 80)}: {' -> '.join(clip(side, 80) for side in sides)}"


def _heading(text: str) -> None:
    output.say()
    output.say(text)


def _some(lines: list[str], indent: str, total: int = 0) -> None:
    for line in lines[:_MOST_LINES]:
        output.say(indent + line)
    if (rest := max(total, len(lines)) - _MOST_LINES) > 0:
        output.say(f"{indent}… and {rest:,} more; see --json")
