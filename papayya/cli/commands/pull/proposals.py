"""`pull --like`: what it asks, and how its answer reads."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import Any

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.selection import Selection
from papayya.core.errors import Refused
from papayya.core.text import clip, flag_of

_BESIDE = ("since", "until", "include_triaged")


def show(
    like: list[str], unlike: list[str], selection: Selection, *, all_tenants: bool, shape_only: bool, as_json: bool
) -> None:
    if extra := [name for name in selection if name not in _BESIDE]:
        raise Refused(
            f"--like takes its agent and tenant from the item, so {flag_of(extra[0])} cannot be used with it. "
            "Only --since, --until, --all-tenants and --include-triaged can."
        )
    examples = {"like": like[0], "also_like": like[1:], "unlike": unlike} | ({"shape_only": True} if shape_only else {})
    search = Client().post("probes/", {**examples, "all_tenants": all_tenants, **selection})
    if as_json:
        output.emit(search)
    else:
        _print(search)
    if any(proposal["other_tenants"] for proposal in search["proposals"]):
        output.note("Other tenants have such items too. Add --all-tenants to take them in.")
    for note in search["notes"]:
        output.note(note)


def _print(search: dict[str, Any]) -> None:
    example, proposals = search["example"], search["proposals"]
    tenant = f"tenant {example['tenant']}" if example["tenant"] else "no tenant"
    scope = f"agent {example['agent']}, {'all tenants' if search['all_tenants'] else tenant}"
    output.say(f"Items like {example['item_id'] or example['id']}: {scope}")
    output.say(f"  from {search['since'][:19]}Z up to {search['until'][:19]}Z")
    if not proposals:
        output.say()
        output.say("Nothing fits: no condition, phrase or value sets this item apart.")
        output.say(f"To select it all the same, flag it: papayya flag {example['id']}")
    width = max((len(f"{proposal['count']:,}") for proposal in proposals), default=0) + 2
    for nearly_all in (False, True):
        if listed := [
            proposal for proposal in proposals if proposal["nearly_all"] == nearly_all and not proposal["folded_into"]
        ]:
            output.say()
            if nearly_all:
                output.say("These conditions are true of nearly all of the step's items:")
        for proposal in listed:
            output.say(f"{proposal['count']:>{width},}  {proposal['why']} ({_extent(proposal)})")
            for line in _details(proposal, [each for each in proposals if each["folded_into"] == proposal["probe"]]):
                output.say(f"{'':{width}}  {line}")
    _print_refusals(search["refusals"])


def _extent(proposal: dict[str, Any]) -> str:
    share = proposal["share"]
    percent = "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
    triaged = f"; {proposal['triaged']:,} more, triaged" if proposal["triaged"] else ""
    others = f"; {proposal['other_tenants']:,} more in other tenants" if proposal["other_tenants"] else ""
    return f"{percent} of {proposal['step_items']:,}{triaged}{others}"


def _details(proposal: dict[str, Any], folded: list[dict[str, Any]]) -> Iterator[str]:
    for member in [] if proposal["nearly_all"] else proposal["members"]:
        yield f"  {clip(member['item_id'] or member['id'][:8], 24)}  {clip(member['line'], 100)}"
    yield f"--where {shlex.quote(proposal['where'])}"
    if folded:
        yield "Nearly the same items: " + ", ".join(f"{each['where']} ({each['count']:,})" for each in folded)
    yield proposal["command"]


def _print_refusals(refusals: list[dict[str, str]]) -> None:
    alike: dict[tuple[str, str], list[str]] = {}
    for refusal in refusals:
        alike.setdefault((refusal["label"], refusal["reason"]), []).append(refusal["condition"])
    if alike:
        output.say()
        output.say("Not available for this item:")
    for (label, reason), conditions in alike.items():
        output.say(f'  {", ".join(conditions)} of "{label}": {reason}')
