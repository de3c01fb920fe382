from __future__ import annotations

from typing import Annotated, Any

import typer

from papayya.cli import output
from papayya.cli.client import Client, in_path
from papayya.core.text import counted

app = typer.Typer(
    help="See which steps' outputs changed.\n\nExample: papayya drift list", no_args_is_help=True, rich_markup_mode=None
)
Id = Annotated[str, typer.Argument(metavar="EPISODE", help="The episode's id, or a unique prefix of it.")]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's.")]
_LIMIT = 100
_NAMED = 10


@app.command()
def scan(as_json: output.Json = False) -> None:
    """Scan the project's new items now, and list the episodes. Exits 1 while one is open and not acknowledged.

    Example: papayya drift scan
    """
    client = Client()
    totals = dict.fromkeys(("scanned", "opened", "closed", "noticed"), 0)
    while True:
        turn = client.post("drift/scan/", resend=True)
        totals = {name: total + turn[name] for name, total in totals.items()}
        if not turn["behind"]:
            break
        output.note(f"Scanned {totals['scanned']:,}; {turn['behind']:,} to go.")
    if not as_json:
        output.say(
            f"Scanned {counted(totals['scanned'], 'new item')}: "
            f"{counted(totals['opened'], 'episode')} opened, {totals['closed']:,} closed."
        )
    _report(client, None, None, _LIMIT, totals if as_json else None)
    if client.get("drift/episodes/", state="open", limit=1)["results"]:
        raise typer.Exit(1)


@app.command("list")
def list_(
    agent: Agent = None,
    state: Annotated[str | None, typer.Option(metavar="WORD", help="open, acknowledged, closed or accepted.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most episodes to show.")] = _LIMIT,
    as_json: output.Json = False,
) -> None:
    """List episodes, newest first, and any change of model that came without a deploy.

    Example: papayya drift list --agent summarizer --state open
    """
    _report(Client(), agent, state, limit, {} if as_json else None)


@app.command()
def show(id: Id, as_json: output.Json = False) -> None:
    """Show what changed in an episode, since when, for which tenants, and which items it selects.

    Example: papayya drift show 7f3a
    """
    episode = Client().get(f"drift/episodes/{in_path(id)}/")
    if as_json:
        return output.emit(episode)
    output.say(f"{episode['sentence']}.")
    changes = [f"{c['what']} {c['before'] or '(none)'} -> {c['after'] or '(none)'}" for c in episode["changes"]]
    lines = {
        "episode": f"{episode['id']} ({episode['state']})",
        "agent": episode["agent"],
        "tenants": _tenants(episode, _NAMED),
        "rate": _rates(episode),
        "onset": _moment(episode["onset_at"], episode["first_item_id"]),
        "detected": _moment(episode["detected_at"], episode["detected_item_id"]),
        "ended": episode["closed_at"] and _moment(episode["closed_at"], None),
        "changed": "; ".join(changes) or "neither the version nor the model",
    }
    for name, text in lines.items():
        if text:
            output.say(f"  {name:<9} {text}")
    output.say()
    output.say(f"The episode selects {counted(episode['count'], 'item')} since its onset, by any of these conditions:")
    rows = [(_scope(t), t["condition"], _percent(t["normal_share"])) for t in episode["thresholds"]]
    output.table([("FOR", "CONDITION", "SHARE OF NORMAL ITEMS"), *rows], indent="  ")
    output.say()
    output.say(f"Next: papayya pull --drift-episode {episode['id']}")


@app.command()
def acknowledge(id: Id, as_json: output.Json = False) -> None:
    """Say that someone is on it. The episode goes on collecting items, and closes by itself.

    Example: papayya drift acknowledge 7f3a
    """
    _act(id, "acknowledge", "Acknowledged {}. It closes when the step is normal again.", as_json)


@app.command()
def accept(id: Id, as_json: output.Json = False) -> None:
    """Make this the new normal. The episode ends, and its baselines are learned again from the next 200 items.

    Example: papayya drift accept 7f3a
    """
    _act(id, "accept", "Accepted {}. Its baselines detect nothing until they have learned from 200 items.", as_json)


@app.command()
def baselines(agent: Agent = None, as_json: output.Json = False) -> None:
    """Show what is watched: each step's baselines, whether they are armed, and their floors and ceilings.

    Example: papayya drift baselines --agent summarizer
    """
    found = list(Client().each("drift/baselines/", agent=agent))
    found.sort(key=lambda b: (b["agent"], b["label"], not b["pooled"], b["tenant"] or ""))
    if as_json:
        return output.emit({"baselines": found})
    if not found:
        return output.say("There is no baseline yet. Record or import items, then run `papayya drift scan`.")
    columns = ("size_floor", "size_ceiling", "count_floor", "watched_fields", "unwatched")
    rows = [(b["agent"], b["label"], _scope(b), _progress(b), *(b[name] for name in columns)) for b in found]
    output.table([("AGENT", "STEP", "FOR", "STATE", *(name.replace("_", " ").upper() for name in columns)), *rows])
    for baseline in found:
        if skipped := baseline["unwatched_steps"]:
            output.note(f"{baseline['agent']} has too many step labels, so {counted(skipped, 'step')} went unwatched.")


def _act(id: str, action: str, done: str, as_json: bool) -> None:
    episode = Client().post(f"drift/episodes/{in_path(id)}/{action}/", resend=True)
    if as_json:
        output.emit(episode)
    else:
        output.say(done.format(episode["id"]))


def _report(client: Client, agent: str | None, state: str | None, limit: int, as_json: dict[str, int] | None) -> None:
    """`as_json` holds what else the object is to have."""
    page = client.get("drift/episodes/", agent=agent, state=state, limit=limit, total=True)
    notices = client.get("drift/notices/", agent=agent, limit=limit, total=True)
    episodes = page["results"]
    if as_json is not None:
        output.emit(as_json | {"total": page["total"], "episodes": episodes, "notices": notices["results"]})
    else:
        _print(episodes, notices["results"], state)
    for listed, noun in ((page, "episodes"), (notices, "notices")):
        if listed["total"] > len(listed["results"]):
            output.note(f"Showing {limit:,} of {listed['total']:,} {noun}. `papayya drift list --limit` shows more.")


def _print(episodes: list[Any], notices: list[Any], state: str | None) -> None:
    if episodes:
        rows = [
            (e["id"][:8], e["state"], e["agent"], e["label"], _first(e["conditions"], 1), _tenants(e, 1), *numbers)
            for e in episodes
            for numbers in [(f"{e['count']:,}", _rates(e), e["onset_at"][:19])]
        ]
        output.table([("ID", "STATE", "AGENT", "STEP", "CONDITION", "TENANTS", "ITEMS", "RATE", "ONSET (UTC)"), *rows])
        output.say(f"Next: papayya drift show {episodes[0]['id'][:8]}")
    else:
        output.say(f"No episode{f' is {state}' if state else ''}. `papayya drift baselines` shows what is watched.")
    for notice in notices:
        output.say()
        output.say(
            f"Since {notice['at'][:19]}Z, {notice['agent']} has been answered by the model {notice['after']} "
            f"instead of {notice['before']}, although nothing was deployed."
        )
        output.say(f"  {notice['command']}")


def _first(names: list[str], most: int, more: bool = False) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {'over ' * more}{rest:,} more" if rest > 0 else "")


def _tenants(episode: Any, most: int) -> str:
    return _first([tenant or "(none)" for tenant in episode["tenants"]], most, episode["more_tenants"])


def _scope(row: Any) -> str:
    return "small tenants" if row["pooled"] else row["tenant"] or "(no tenant)"


def _progress(baseline: Any) -> str:
    if baseline["armed"]:
        return f"armed, {baseline['seen']:,} items"
    return f"learning, {baseline['seen']} of {baseline['needed']}"


def _rates(episode: Any) -> str:
    return f"{_percent(episode['rate_before'])} -> {_percent(episode['rate_after'])}"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}".replace(".0%", "%")


def _moment(at: str, item: str | None) -> str:
    return f"{at[:19]}Z" + (f", at {item}" if item else "")
