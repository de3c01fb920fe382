"""The incident, a scene a function. Every number in it is read from a command's answer."""

from __future__ import annotations

import re
from typing import Any

from papayya.demo.folder import BUGGY, DAYS, FIXED, GOOD, SUMMARY_LINE
from papayya.demo.stage import Derailed, Stage

AGENT = ("--agent", "summarizer")
MONDAY, TUESDAY = DAYS


def play(stage: Stage) -> dict[str, int]:
    run_well(stage)
    ship_a_bug(stage)
    affected = look_at_the_damage(stage)
    preview = pull(stage)
    prove_the_fix(stage)
    release(stage, preview)
    return take_stock(stage, affected)


def run_well(stage: Stage) -> None:
    stage.tell("1. Monday. The summariser keeps the first twenty words of each docstring, and all is well.")
    stage.run("deploy", GOOD)
    stage.run("run", MONDAY, *AGENT)


def ship_a_bug(stage: Stage) -> None:
    stage.tell("2. Tuesday. A small improvement ships: end the summary at the first full stop.")
    _show_change(stage, GOOD, BUGGY)
    stage.run("deploy", BUGGY)
    stage.run("run", TUESDAY, *AGENT, expect=1)


def look_at_the_damage(stage: Stage) -> int:
    cohort = _cohort(stage)
    members = cohort["members"]
    tenants = len({member["tenant"] for member in members})
    stage.tell(
        f'3. Nothing crashed, but {cohort["total"]:,} items of {tenants} tenants came back as {{"summary": ""}}. '
        "The step declares that it owes a summary, so they were graded degraded. Here is one."
    )
    stage.run("items", "show", members[0]["id"], whole=True)
    return int(cohort["total"])


def pull(stage: Stage) -> str:
    stage.tell("4. Pull the incident as fixtures: files with the input, the bad output and every step.")
    printed = stage.run("pull", *AGENT, "--limit", "1000", "--out", "fixtures")
    if not (offer := re.search(r"--preview ([\w-]+)", printed)):
        raise Derailed("`papayya pull` named no preview to release.")
    return offer[1]


def prove_the_fix(stage: Stage) -> None:
    stage.tell("5. Reproduce it offline. On Tuesday's code, verify fails.")
    stage.run("verify", "--fixtures", "fixtures", "--agent-module", BUGGY, expect=1)
    stage.tell("6. Where there is no full stop, find() gives -1 and the slice is empty. With the fix, verify passes.")
    _show_change(stage, BUGGY, FIXED)
    stage.run("verify", "--fixtures", "fixtures", "--agent-module", FIXED, "--strict")


def release(stage: Stage, preview: str) -> None:
    stage.tell("7. Deploy the fix, re-drive exactly the items that were pulled, and read the diff.")
    stage.run("deploy", FIXED)
    stage.run("release", "--preview", preview, "--latest", "-y", whole=True)


def take_stock(stage: Stage, affected: int) -> dict[str, int]:
    (listed,) = stage.ask("releases", "list")["releases"]
    recovered = stage.ask("releases", "show", listed["id"])["counts"]["recovered"]
    left = _cohort(stage)["total"]
    if recovered != affected or left:
        raise Derailed(f"Only {recovered:,} of {affected:,} items recovered, and {left:,} still wait.")
    stage.tell(f"{recovered:,} of {affected:,} items recovered, and {left:,} are left in the cohort.")
    return {"affected": affected, "recovered": recovered}


def _cohort(stage: Stage) -> Any:
    return stage.ask("pull", *AGENT, "--limit", "1000", "--dry-run")


def _show_change(stage: Stage, before: str, after: str) -> None:
    stage.say(f"  {before}  - {SUMMARY_LINE[before]}", style="31")
    stage.say(f"  {after}  + {SUMMARY_LINE[after]}", style="32")
