"""How a repair proposal is waited for and shown."""

from __future__ import annotations

import shlex
import time
from collections import Counter
from typing import Any

from papayya.cli import output
from papayya.cli.client import Client
from papayya.core.repair.vocabulary import sentence
from papayya.core.text import counted

_SHOWN = 20
_PATIENCE = 15  # seconds in the queue, before asking whether a worker runs


def wait(client: Client, proposal: dict[str, Any]) -> dict[str, Any]:
    started, warned = time.monotonic(), False
    while proposal["state"] in ("queued", "running"):
        waited = time.monotonic() - started
        if waited > _PATIENCE and proposal["state"] == "queued" and not warned:
            output.note(f"Proposal {proposal['id']} is still queued. Is a worker running? Ctrl-C leaves it queued.")
            warned = True
        time.sleep(min(0.1 + waited / 10, 2))
        proposal = client.get(f"proposals/{proposal['id']}/")
    return proposal


def result_of(proposal: dict[str, Any]) -> dict[str, Any]:
    """What `--json` prints."""
    report = proposal["reports"].get("proposed", {})
    return (
        {"proposal": proposal["id"], "passed": proposal["state"] == "passed"}
        | {
            key: proposal[key]
            for key in ("incident", "dataset", "state", "operations", "error_code", "error", "waiting")
        }
        | {key: proposal["manifest"][key] for key in ("sources", "unresolved")}
        | {key: report.get(key, []) for key in ("results", "controls", "unproven")}
        | {"counts": report.get("counts"), "current_counts": proposal["reports"].get("current", {}).get("counts")}
    )


def show(proposal: dict[str, Any]) -> None:
    manifest, reports = proposal["manifest"], proposal["reports"]
    output.say(f"Proposal {proposal['id']}: {proposal['state']}.")
    if proposal["error"]:
        output.say(proposal["error"])
    whys = {} if proposal["submitted"] else {source["path"]: source["why"] for source in manifest["sources"]}
    lines = []
    for operation in proposal["operations"]:
        why = whys.pop(operation["to"] if "from" in operation else operation["path"], "")
        lines.append(sentence(operation) + (f"  ({why})" if why else ""))
    _section("Operations", lines)
    _section("Not restored", [entry["message"] for entry in manifest["unresolved"]])
    if report := reports.get("proposed"):
        output.say()
        columns = [(role, reports[role]["counts"]) for role in ("current", "proposed") if role in reports]
        output.table([["", "PASS", "FAIL", "ERROR"], *([role, *counts.values()] for role, counts in columns)])
        faults = Counter(line for r in report["results"] for line in r["mismatches"] or filter(None, [r["error"]]))
        _section("Mismatches", [f"{line}  ({counted(n, 'fixture')})" for line, n in faults.most_common()])
        changes = (line for c in report["controls"] for line in c["mismatches"] or filter(None, [c["error"]]))
        _section("It changes healthy payloads", list(dict.fromkeys(changes)))
        _section("Not proved", report["unproven"])
    if not proposal["obstacle"]:
        show_waiting(proposal)
    for line in _next_steps(proposal):
        output.note(line)


def show_waiting(proposal: dict[str, Any]) -> None:
    _section("It was not run on this evidence, which still waits", proposal["waiting"])


def verdict(decision: dict[str, Any] | None) -> str | None:
    if decision and decision["superseded_by"]:
        return f"approved, then superseded by {decision['superseded_by'][:8]}"
    return None if decision is None else "approved" if decision["approved"] else "rejected"


def _section(title: str, lines: list[str]) -> None:
    if lines:
        output.say()
        output.say(f"{title}:")
        rest = [f"and {len(lines) - _SHOWN:,} more, which --json lists"] if len(lines) > _SHOWN else []
        for line in lines[:_SHOWN] + rest:
            output.say(f"  {line}")


def _next_steps(proposal: dict[str, Any]) -> list[str]:
    if not proposal["obstacle"]:
        return ["", f"Next: papayya repair approve {proposal['id'][:8]}"]
    if proposal["state"] == "passed":
        return ["", proposal["obstacle"]["message"]]
    steps, unresolved = [], proposal["manifest"]["unresolved"]
    if entry := next((entry for entry in unresolved if entry["options"]), None):
        choice = shlex.quote(f"{entry['path']}={entry['options'][0]}")
        steps.append(f"To choose a source: papayya repair propose {proposal['incident'][:8]} --choose {choice}")
    if gone := [e["path"] for e in unresolved if e.get("optional") or (e["absent"] and not e["options"])][:_SHOWN]:
        flags = " ".join(f"--optional {shlex.quote(path)}" for path in gone)
        command = f"papayya repair declare --integration {shlex.quote(proposal['integration'])} {flags}"
        steps.append(f"If your code does not need the missing fields: {command}")
    return ["", *steps] if steps else []
