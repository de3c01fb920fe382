from __future__ import annotations

import contextlib
import functools
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.commands.audit import sealed
from papayya.cli.commands.audit.report import print_audit, print_recovery, verdict
from papayya.core.errors import Refused
from papayya.core.text import counted
from papayya.evidence.audit import auditing
from papayya.evidence.audit.auditing import Examined
from papayya.evidence.audit.checks import POLICIES
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.layout import BOUNDARIES
from papayya.evidence.format.opening import one_run, runs_at

app = typer.Typer()
Policy = StrEnum("Policy", list(POLICIES))  # type: ignore[misc]


def _for_the_record(names: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(names, metavar=metavar, show_default=False, help=f"For --preserve to record: {text}.")


@app.command()
def audit(
    paths: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs, directories of runs, or archives.")],
    policy: Annotated[Policy, typer.Option(help="Which verification failures count.")] = Policy("strict"),  # noqa: B008
    manifest_digest: Annotated[
        str | None, typer.Option(metavar="SHA", help="Fail if manifest.json does not have this SHA-256.")
    ] = None,
    recovers: Annotated[Path | None, typer.Option(metavar="OLD", help="The failed run that this one corrects.")] = None,
    agent_module: sealed.AgentModule = None,
    allow_version_change: sealed.AllowVersionChange = False,
    preserve: Annotated[Path | None, typer.Option(metavar="DIR", help="First keep a read-only copy here.")] = None,
    package_version: Annotated[str | None, _for_the_record("--package-version", "the producer's version")] = None,
    preset: Annotated[str | None, _for_the_record("--preset", "the run's preset")] = None,
    seed: Annotated[int | None, _for_the_record("--seed", "the run's seed")] = None,
    artifact_root: Annotated[str | None, _for_the_record("--artifact-root", "the run's original path", "PATH")] = None,
    fail_on_verify: Annotated[
        bool | None,
        _for_the_record("--fail-on-verify/--no-fail-on-verify", "whether a failed check failed the command"),
    ] = None,
    fail_on_diff: Annotated[
        bool | None, _for_the_record("--fail-on-diff/--no-fail-on-diff", "whether a replay's diff failed it")
    ] = None,
    upload: sealed.Upload = False,
    as_json: output.Json = False,
) -> int:
    """Was the evidence damaged, or did the execution go wrong? Check a sealed run, and name its first fault.

    It needs no server, and never writes into a run. Example: papayya audit ./sealed --preserve ./incidents
    """
    given = {"package_version": package_version, "preset": preset, "seed": seed, "artifact_root": artifact_root}
    given |= {"fail_on_verify": fail_on_verify, "fail_on_diff": fail_on_diff}
    known = manifest_digest and manifest_digest.strip().lower()
    if not preserve and (stray := next((name for name, value in given.items() if value is not None), None)):
        raise Refused(f"--{stray.replace('_', '-')} goes in the record that --preserve writes. Pass both.")
    if known is not None and not re.fullmatch("[0-9a-f]{64}", known):
        raise Refused("--manifest-digest takes the whole SHA-256 of manifest.json: 64 hex digits.")
    if (agent_module and not recovers) or (allow_version_change and not agent_module):
        raise Refused("An audit runs code only for --recovers with --agent-module. Otherwise use `papayya replay`.")
    with contextlib.ExitStack() as stack:
        runs = [run for path in paths for run in stack.enter_context(runs_at(path))]
        if len(runs) > 1 and (recovers or known):
            raise Refused(f"--recovers and --manifest-digest take one run, but {len(runs):,} were found. Name one.")
        old = Examined(stack.enter_context(one_run(recovers))) if recovers else None
        if preserve:
            from papayya.evidence.audit import preserving

            for root in (*(root for root, _ in runs), *([old.folder.root] if old else [])):
                preserving.refuse_inside(root, preserve)
        reports = []
        for root, name in runs:
            try:
                examined = Examined(Folder(root, name), known)
                kept = {"preserved": preserving.preserve(examined, preserve, given)} if preserve else {}
                report = (
                    _on_the_server(examined, policy.value, old) if upload else auditing.audit(examined, policy.value)
                )
            except Refused as refusal:
                if len(runs) == 1 or refusal.code in ("not_configured", "unreachable", "not_audited"):
                    raise
                kept, report = {}, {"path": name, "ok": False, "boundary": None, "error": refusal.as_json()}
            if old:
                report |= _recovery(examined, report, old, agent_module, allow_version_change)
            reports.append(report | kept)
    (output.emit if as_json else _print)(reports[0] if len(reports) == 1 else _summary(reports))
    return 0 if all(report["ok"] for report in reports) else 1


def plainly(arguments: list[str]) -> int | None:
    """Paths, with `--json` or `--policy NAME`, parsed without the pydantic that typer loads. None for anything else."""
    words, policy = [word for word in arguments if word != "--json"], "strict"
    if "--policy" in words[:-1]:
        at = words.index("--policy")
        policy, words = words[at + 1], words[:at] + words[at + 2 :]
    if not words or policy not in POLICIES or any(word.startswith("-") for word in words):
        return None
    return audit(list(map(Path, words)), Policy(policy), as_json="--json" in arguments)


def _on_the_server(examined: Examined, policy: str, old: Examined | None) -> dict[str, Any]:
    """The server's audit, since only the server knows which manifest the run had before."""
    kept = sealed.upload(examined.folder, policy, sealed.upload(old.folder, policy)["id"] if old else None)
    report = kept["report"] if examined.integrity.ok else auditing.audit(examined, policy)
    return report | {"path": examined.folder.name, "url": kept["url"]}


def _recovery(new: Examined, report: Any, old: Examined, module: str | None, allow: bool) -> dict[str, Any]:
    from papayya.evidence.replay.criteria import recovery

    options = {"strict": True, "allow_version_change": allow}
    replayed = functools.partial(sealed.replay_with, new, module, [old.folder], **options) if module else None
    found = recovery(new, report, old, replayed)
    return {"ok": found["ok"], "recovery": found}


def _summary(reports: list[dict[str, Any]]) -> dict[str, Any]:
    failed = {report["boundary"] for report in reports}
    return {
        "version": auditing.REPORT_VERSION,
        "ok": all(report["ok"] for report in reports),
        "boundary": next((boundary for boundary in BOUNDARIES if boundary in failed), None),
        "findings": [each | {"path": report["path"]} for report in reports for each in report.get("findings", ())],
        "runs": reports,
    }


def _print(report: dict[str, Any]) -> None:
    for each in report.get("runs", [report]):
        if each is report:
            print_audit(report | {"ok": report["boundary"] is None})
        else:
            output.say(f"{each['path']}: {each['error']['message'] if 'error' in each else verdict(each)}")
            if each["boundary"]:
                output.say(f"    {each['findings'][0]['message']}")
        if kept := each.get("preserved"):
            output.say(f"{'Quarantined' if kept['quarantined'] else 'Preserved'} in {kept['path']}")
            for name in kept["contradicted_flags"]:
                output.note(f"The run says that its {name} is {kept[name]}. The record notes your flag beside that.")
        if "url" in each:
            output.say(f"Kept at {each['url']}")
    if "recovery" in report:
        print_recovery(report["recovery"])
    if runs := report.get("runs"):
        failed = sum(not each["ok"] for each in runs)
        output.say()
        output.say(f"{counted(len(runs), 'run')}: {len(runs) - failed:,} passed, {failed:,} failed.")
