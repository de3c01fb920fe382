"""Waiting for a release, and printing its diff."""

from __future__ import annotations

import json
import time
from collections import Counter
from typing import Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.core import money
from papayya.core.doubts.retries import retry_notes
from papayya.core.errors import Refused
from papayya.core.text import clip, counted

_ORDER = ("newly_broken", "still_not_ok", "needs_review", "recovered", "still_ok", "pending", "cancelled")
_ALWAYS_COUNTED = ("recovered", "still_not_ok", "newly_broken", "still_ok")
_SHOWN_PATHS = 10
_SHOWN_REVIEWS = 5
_LIVE = ("running", "cancelling")
_PATIENCE = 20  # seconds with nothing finished, before a word about the worker


def follow(client: Client, release: dict[str, Any], *, no_wait: bool, as_json: bool, most: int | None = None) -> bool:
    """Wait for a release that has just been changed, print its diff, and say whether every item is good."""
    try:
        release = release if no_wait else _wait(client, release)
        report(client, release, as_json=as_json, most=most)
    except Refused as error:  # not a refusal of the change, which has been made
        message = f"Release {release['id']} goes on, but cannot be followed. {error.message}"
        output.refusal(Refused(message, code=error.code, release=release["id"]), as_json)
        raise typer.Exit(0 if no_wait else 1) from None
    good = release["counts"]["recovered"] + release["counts"]["still_ok"] + release["superseded_at_start"]
    return bool(good == release["released"])


def _wait(client: Client, release: dict[str, Any]) -> dict[str, Any]:
    """The release once it has ended or paused."""
    started, pause, warned = time.monotonic(), 0.05, False
    path = f"releases/{release['id']}/"
    said = set(release["no_worker"])  # the plan has shown these
    try:
        with output.progress("Re-driving", release["released"]) as done:
            while release["state"] in _LIVE:
                time.sleep(pause)
                pause = min(pause * 1.3, 1)
                release = release | client.poll(f"{path}progress/")
                if release["state"] not in _LIVE:
                    release = client.poll(path)
                done(release["released"] - release["pending"])
                if not warned and release["pending"] == release["released"] and time.monotonic() - started > _PATIENCE:
                    warned = True
                    output.note(
                        "No item has finished yet. If they are not simply slow, check that a worker is running."
                    )
                for sentence in sorted(set(release["no_worker"]) - said):
                    said.add(sentence)
                    output.note(sentence)
    except KeyboardInterrupt:
        output.note(
            f"Stopped waiting. The release itself goes on: `papayya releases show|pause|cancel {release['id']}`."
        )
        raise typer.Exit(130) from None
    return release


def report(client: Client, release: dict[str, Any], *, as_json: bool, most: int | None = None, **only: Any) -> None:
    """`most` cuts each verdict's rows for a reader; `--json` always has them all."""
    path = f"releases/{release['id']}/"
    changes = client.get(path + "changes/")
    if as_json:
        records = list(client.each(path + "records/", **only))
        extent = {f"changes_{name}": changes[name] for name in ("of", "total", "undercounted")}
        output.emit({"release": release["id"], **release, "changes": changes["changes"], **extent, "records": records})
        return
    rows, shown = [], Counter[str]()
    reviews: list[str] = []
    for verdict in [only["verdict"]] if only.get("verdict") else _ORDER[:-2]:
        for record in client.each(path + "records/", verdict=verdict, limit=min(most or 1000, 1000)):
            rows.append(_row(record))
            shown[verdict] += 1
            if verdict == "needs_review" and len(reviews) < _SHOWN_REVIEWS:
                reviews.append(record["redrive"])
            if shown[verdict] == most:
                break
    output.table(rows, indent="  ")
    # The counts are older than the rows, and a live release has moved on between them.
    if cut := sum(max(release["counts"][verdict] - number, 0) for verdict, number in shown.items() if number == most):
        output.say(f"  and {cut:,} more: papayya releases show {release['id']} --all")
    for redrive in reviews:
        output.say()
        report_item(client, release["id"], redrive, as_json=False)
    _totals(release, changes)


def report_item(client: Client, release: str, item: str, *, as_json: bool) -> None:
    diff = client.get(f"releases/{in_path(release)}/records/{in_path(item)}/")
    if as_json:
        output.emit(diff)
        return
    output.table([_row(diff)])
    if diff["purged"]:
        output.say("  Its values were purged, so there are no steps to compare.")
    for step in diff["steps"]:
        how = " (reused)" if step.get("reused") else " (deferred)" if step.get("deferred") else ""
        output.say(f"  {step['label']}: {step['change']}{how}")
        for change in step["changes"]:
            sides = [
                clip(json.dumps(change[s], ensure_ascii=False), 200) if s in change else "(absent)"
                for s in ("before", "after")
            ]
            output.say(f"    {change['path'] or '(the whole value)'}: {sides[0]} -> {sides[1]}")
        if step["total"] > len(step["changes"]):
            output.say(f"    and {counted(step['total'] - len(step['changes']), 'more change')}")


def _row(record: dict[str, Any]) -> list[Any]:
    return [
        record["verdict"].replace("_", " ").upper(),
        record["item_id"] or record["source"],
        f"[{record['before_outcome']} -> {record['after_outcome'] or '…'}]",
        f"{money.shown(record['before_cost_usd'])} -> {money.shown(record['after_cost_usd'])}",
        "  ".join(filter(None, [record["reason"], _reused(record["reused_calls"], record["saved_usd"])])),
    ]


def _reused(calls: int, saved: str | None, unpriced: int = 0) -> str:
    return f"reused {counted(calls, 'model call')} (saved: {money.shown(saved, unpriced)})" if calls else ""


def _totals(release: dict[str, Any], changes: dict[str, Any]) -> None:
    id, counts = release["id"], release["counts"]
    output.say()
    for change in changes["changes"][:_SHOWN_PATHS]:
        what = f"`{change['path']}` of" if change["path"] else "the"
        output.say(f'  {what} "{change["step"]}" step: {change["change"]} in {change["items"]:,} of {changes["of"]:,}')
    if changes["total"] > _SHOWN_PATHS:
        output.say(f"  and {counted(changes['total'] - _SHOWN_PATHS, 'more path')}")
    if undercounted := changes["undercounted"]:
        many = counted(undercounted, "item")
        output.say(f"  {many} changed in too many places to count them all, so these are minimums.")
    totals = [f"{n:,} {verdict.replace('_', ' ')}" for verdict, n in counts.items() if n or verdict in _ALWAYS_COUNTED]
    output.say(f"{counted(release['released'], 'item')}: {', '.join(totals)}")
    if overtaken := release["superseded_at_start"]:
        output.say(f"Skipped {counted(overtaken, 'item')} that a later ok item superseded while the release waited.")
    after = money.shown(release["after_cost_usd"], release["unpriced"])
    before = money.shown(release["before_cost_usd"], release["before_unpriced"])
    output.say(f"Estimated cost of the re-drive: {after} (the sources: {before})")
    if release["reuse_recorded"]:
        reuse = release["reuse"]
        output.say(f"It {_reused(reuse['calls'], reuse['saved_usd'], reuse['unpriced']) or 'reused no model call'}.")
    feed = release["feed"]
    if counts["recovered"] and (release["effects"] == "defer" or feed["applied"]):
        waiting = f"{feed['not_applied']:,} recovered, not yet applied; " if feed["not_applied"] else ""
        stale = f"; {feed['superseded']:,} superseded since" if feed["superseded"] else ""
        output.say(f"{waiting}{feed['applied']:,} applied{stale}.")
    elif feed["superseded"]:
        output.say(f"{feed['superseded']:,} recovered, and superseded since.")
    for sentence in (*retry_notes(release["versions"]), *release["no_worker"]):
        output.say(sentence)
    output.say(f"Release {id} is {release['state']}. {release['pause_reason'] or ''}".rstrip())
    if release["state"] == "paused":
        output.say(f"Go on with `papayya releases resume {id}`, or stop with `papayya releases cancel {id}`.")
    if counts["needs_review"]:
        output.say(f"Compare one with `papayya releases show {id} --item ID`, then `papayya releases accept|reject`.")
    if release["ended_at"] and counts["still_not_ok"] + counts["newly_broken"] + counts["cancelled"] - overtaken:
        again = f"--again {id}" + " --include-cancelled" * (counts["cancelled"] > overtaken)
        output.say(f"After another fix, retry what did not recover: papayya release {again} --latest")
