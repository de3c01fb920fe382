"""Two incidents, a scene a function. Every number in them is read from a command's answer."""

from __future__ import annotations

import re
import time
from typing import Any

from papayya.demo.folder import (
    BUGGY,
    CAUTIOUS,
    DAYS,
    DISGUISED,
    FIXED,
    GOOD,
    SUMMARY_LINE,
    WEDNESDAY,
    complaint,
    declined,
)
from papayya.demo.stage import Derailed, Stage

AGENT = ("--agent", "summarizer")
MONDAY, TUESDAY = DAYS
_PATIENCE = 120


def play(stage: Stage) -> dict[str, Any]:
    run_well(stage)
    ship_a_bug(stage)
    example = hear_of_one(stage)
    episode = _wait_for_an_episode(stage)
    probe = find_the_rest(stage, example)
    show_the_episode(stage, episode)
    affected = pull(stage, probe)
    prove_the_fix(stage)
    release(stage, probe)
    blanks = take_stock(stage, probe, affected) | {"probe": probe, "episode": episode}
    return blanks | {"refusals": recover_the_refusals(stage)}


def run_well(stage: Stage) -> None:
    stage.tell("1. Monday. The summariser keeps the first twenty words of each docstring, and all is well.")
    stage.run("deploy", GOOD)
    stage.run("run", MONDAY, *AGENT)


def ship_a_bug(stage: Stage) -> None:
    stage.tell("2. Tuesday. A small improvement ships: end the summary at the first full stop. Every item is ok.")
    _show_change(stage, GOOD, BUGGY)
    stage.run("deploy", BUGGY)
    stage.run("run", TUESDAY, *AGENT)


def hear_of_one(stage: Stage) -> str:
    item = stage.ask("items", "show", complaint(stage.folder))
    stage.tell(
        f"3. A customer writes that the summary of {item['item_id']} is empty. The agent declares no contract, so "
        f"the item was graded {item['outcome']}."
    )
    stage.run("items", "show", item["id"][:8], whole=True)
    return str(item["id"][:8])


def find_the_rest(stage: Stage, example: str) -> str:
    stage.tell("4. Is it the only one? Papayya says what is true of this item, and of how many others. You pick.")
    return _pick(stage, example, 'no value for "summary"')


def show_the_episode(stage: Stage, episode: str) -> None:
    stage.tell("5. The email was not needed. With nobody asking, the scheduled scan had opened a drift episode.")
    stage.run("drift", "show", episode[:8], whole=True)


def pull(stage: Stage, probe: str) -> int:
    stage.tell("6. Pull the blank summaries as fixtures, with some healthy items as guards.")
    stage.run("pull", "--probe", probe, "--limit", "1000", "--guards", "10", "--out", "fixtures")
    return _total(stage, probe)


def prove_the_fix(stage: Stage) -> None:
    stage.tell("7. Reproduce it offline. Each fixture carries its symptom, so on Tuesday's code verify fails.")
    stage.run("verify", "--fixtures", "fixtures", "--agent-module", BUGGY, expect=1)
    stage.tell("8. Where there is no full stop, find() gives -1 and the slice is empty. With the fix, verify passes.")
    _show_change(stage, BUGGY, FIXED)
    stage.run("verify", "--fixtures", "fixtures", "--agent-module", FIXED, "--strict")


def release(stage: Stage, probe: str) -> None:
    stage.tell("9. Deploy the fix, re-drive exactly the items that the probe selected, and read the diff.")
    stage.run("deploy", FIXED)
    stage.run("release", "--probe", probe, "--latest", "-y", whole=True)


def recover_the_refusals(stage: Stage) -> dict[str, Any]:
    stage.tell("10. Wednesday. A more cautious model ships. Nothing is blank, and again every item is ok.")
    _show_change(stage, FIXED, CAUTIOUS)
    stage.run("deploy", CAUTIOUS)
    stage.run("run", WEDNESDAY, *AGENT)
    example = declined(stage.folder)[0]
    stage.tell(
        f"11. A customer got a polite refusal for {example}. Papayya reads what the item says, and finds the rest."
    )
    probe = _pick(stage, example, "declines")
    stage.run("pull", "--probe", probe, "--out", "refusals")
    affected = _total(stage, probe)
    stage.tell('12. Answering "N/A" makes the refusals go away. That is no fix, and verify says why.')
    _show_change(stage, CAUTIOUS, DISGUISED)
    stage.run("verify", "--fixtures", "refusals", "--agent-module", DISGUISED, expect=1)
    stage.tell("13. Going back to the earlier model is one. Prove it, and re-drive the refusals, five of them first.")
    stage.run("verify", "--fixtures", "refusals", "--agent-module", FIXED, "--repeat", "auto")
    stage.run("deploy", FIXED)
    stage.run("release", "--probe", probe, "--latest", "--canary", "5", "-y")
    return take_stock(stage, probe, affected)


def _pick(stage: Stage, example: str, said: str) -> str:
    printed = stage.run("pull", "--like", example, "--all-tenants", whole=True)
    if not (offer := re.search(rf"every item [^\n]*{said}.*?--probe ([\w-]+)", printed, re.DOTALL)):
        raise Derailed(f"`papayya pull --like` made no proposal that says: {said}.")
    return offer[1]


def take_stock(stage: Stage, probe: str, affected: int) -> dict[str, Any]:
    listed = stage.ask("releases", "list")["releases"][0]
    recovered, left = listed["counts"]["recovered"], _total(stage, probe)
    if recovered != affected or left:
        raise Derailed(f"Only {recovered:,} of {affected:,} items recovered, and {left:,} still wait.")
    stage.tell(f"{recovered:,} of {affected:,} items recovered, and {left:,} are left in the cohort.")
    return {"affected": affected, "recovered": recovered}


def _wait_for_an_episode(stage: Stage) -> str:
    """It only looks: the server's own schedule does the scanning."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        for episode in stage.ask("drift", "list")["episodes"]:
            if "field_blank:summary" in episode["conditions"]:
                return str(episode["id"])
        time.sleep(0.5)
    raise Derailed(f"No drift episode about the blank summaries opened within {_PATIENCE} s.")


def _total(stage: Stage, probe: str) -> int:
    return int(stage.ask("pull", "--probe", probe, "--dry-run")["total"])


def _show_change(stage: Stage, before: str, after: str) -> None:
    stage.say(f"  {before}  - {SUMMARY_LINE[before]}", style="31")
    stage.say(f"  {after}  + {SUMMARY_LINE[after]}", style="32")
