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
    """Scan new items now, and list the episodes. Exits 1 while one is unacknowledged or an agent is silent.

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
    if (
        client.get("drift/episodes/", state="open", limit=1)["results"]
        or client.get("drift/silences/", open=True, limit=1)["results"]
    ):
        raise typer.Exit(1)


@app.command("list")
def list_(
    agent: Agent = None,
    state: Annotated[str | None, typer.Option(metavar="WORD", help="open, acknowledged, closed or accepted.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most episodes to show.")] = _LIMIT,
    as_json: output.Json = False,
) -> None:
    """List episodes, newest first, open silences, and any change of model that came without a deploy.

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
        "step": f"{episode['label']} (the first to show it)",
        "tenants": _tenants(episode, _NAMED),
        "rate": _rates(episode),
        "onset": _moment(episode["onset_at"], episode["first_item_id"]),
        "detected": _moment(episode["detected_at"], episode["detected_item_id"]),
        "ended": episode["closed_at"] and _moment(episode["closed_at"], None),
        "changed": "; ".join(changes) or "neither the version nor the model",
        "in common": "; ".join(episode["in_common"]),
        **{
            name: one and f"{one['item_id'] or one['id']}: {one['answer'] or '(purged)'}"
            for name, one in episode["examples"].items()
        },
        "where": episode["where"],
    }
    for name, text in lines.items():
        if text:
            output.say(f"  {name:<9} {text}")
    output.say()
    output.say(f"The episode selects {counted(episode['count'], 'item')} since its onset, by any of these conditions:")
    rows = [(_scope(t), t["label"], t["condition"], _percent(t["normal_share"])) for t in episode["thresholds"]]
    output.table([("FOR", "STEP", "CONDITION", "SHARE OF NORMAL ITEMS"), *rows], indent="  ")
    output.say()
    output.say(f"Next: papayya pull --drift-episode {episode['id']}")


@app.command()
def acknowledge(id: Id, as_json: output.Json = False) -> None:
    """Say that someone is on it. The episode goes on collecting items, and closes by itself.

    Example: papayya drift acknowledge 7f3a
    """
    _act(id, "acknowledge", "Acknowledged {}. It closes when the step is normal again.", as_json)


@app.command()
def accept(
    id: Id,
    tenant: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Accept it for this tenant only. It may be repeated.")
    ] = None,
    as_json: output.Json = False,
) -> None:
    """Make this the new normal for the agent. What moved is learned again, and the rest is watched meanwhile.

    Example: papayya drift accept 7f3a
    """
    done = "Accepted {}. What moved is learned again from the next 200 items, and the rest is still watched."
    _act(id, "accept", done, as_json, {"tenants": tenant} if tenant else None)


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


@app.command()
def silences(agent: Agent = None, as_json: output.Json = False) -> None:
    """Show when each agent's next item is due, and the latest periods in which too few came.

    Example: papayya drift silences --agent summarizer
    """
    client = Client()
    beats = sorted(client.each("drift/heartbeats/", agent=agent), key=lambda one: (one["agent"], one["tenant"] or ""))
    page = client.get("drift/silences/", agent=agent, limit=_LIMIT, total=True)
    if as_json:
        return output.emit({"heartbeats": beats, "total": page["total"], "silences": page["results"]})
    if not beats:
        return output.say("No agent is being listened for yet. Record items, then run `papayya drift scan`.")
    rows = [(b["agent"], b["tenant"] or "(all)", b["expectation"], *_times(b, "last_item_at", "due_at")) for b in beats]
    output.table([("AGENT", "TENANT", "EXPECTED", "LAST ITEM (UTC)", "SILENT IF NONE BY"), *rows])
    if past := [(one["sentence"], one["state"], *_times(one, "since", "closed_at")) for one in page["results"]]:
        output.say()
        output.table([("SILENCE", "STATE", "SINCE (UTC)", "ENDED"), *past])
    if page["total"] > len(past):
        output.note(f"Showing {len(past):,} of {page['total']:,} silences.")


@app.command()
def expect(
    agent: Annotated[str, typer.Argument(metavar="AGENT")],
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="Of this tenant, and not of the agent.")] = None,
    every: Annotated[str | None, typer.Option(metavar="SPAN", help="An item this often, such as 15m or 1d.")] = None,
    schedule: Annotated[str | None, typer.Option(metavar="CRON", help="An item after each of these times.")] = None,
    time_zone: Annotated[str | None, typer.Option(metavar="NAME", help="Of the schedule; UTC by default.")] = None,
    grace: Annotated[
        str | None, typer.Option(metavar="SPAN", help="How late it may be; 1h by default, or the period if less.")
    ] = None,
    learn: Annotated[bool, typer.Option("--learn", help="Go back to the learned rhythm.")] = False,
    off: Annotated[bool, typer.Option("--off", help="Report no silence.")] = False,
    as_json: output.Json = False,
) -> None:
    """Say when an agent's items are expected, so that their absence is reported without waiting to learn it.

    Example: papayya drift expect summarizer --schedule "0 2 * * *" --time-zone Europe/Berlin --grace 2h
    """
    terms = {"agent": agent, "tenant": tenant, "every": every, "schedule": schedule, "time_zone": time_zone}
    body = {name: value for name, value in (terms | {"grace": grace}).items() if value is not None}
    heartbeat = Client().post("drift/heartbeats/", body | {"learn": learn, "off": off}, resend=True)
    if as_json:
        return output.emit(heartbeat)
    due = heartbeat["due_at"] and f" It counts as silent if no item comes by {heartbeat['due_at'][:19]}Z."
    output.say(f"{agent}{f', for the tenant {tenant}' if tenant else ''}: {heartbeat['expectation']}.{due or ''}")


def _times(row: Any, *names: str) -> list[str]:
    return [(row[name] or "-")[:19] for name in names]


def _act(id: str, action: str, done: str, as_json: bool, body: Any = None) -> None:
    episode = Client().post(f"drift/episodes/{in_path(id)}/{action}/", body, resend=True)
    if as_json:
        output.emit(episode)
    else:
        output.say(done.format(episode["id"]))


def _report(client: Client, agent: str | None, state: str | None, limit: int, as_json: dict[str, int] | None) -> None:
    """`as_json` holds what else the object is to have."""
    page = client.get("drift/episodes/", agent=agent, state=state, limit=limit, total=True)
    notices = client.get("drift/notices/", agent=agent, limit=limit, total=True)
    silences = client.get("drift/silences/", agent=agent, open=True, limit=limit, total=True)
    episodes = page["results"]
    if as_json is not None:
        output.emit(
            as_json
            | {
                "total": page["total"],
                "episodes": episodes,
                "notices": notices["results"],
                "silences": silences["results"],
            }
        )
    else:
        _print(episodes, notices["results"], state)
        for silence in silences["results"]:
            output.say(f"Since {silence['since'][:19]}Z, {silence['sentence']}.")
    for listed, noun in ((page, "episodes"), (notices, "notices"), (silences, "silences")):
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
    if baseline["relearning"]:
        return f"armed, relearning {_first(baseline['relearning'], 2)}: {baseline['seen']} of {baseline['needed']}"
    if baseline["armed"]:
        return f"armed, {baseline['seen']:,} items"
    return f"learning, {baseline['seen']} of {baseline['needed']}"


def _rates(episode: Any) -> str:
    return f"{_percent(episode['rate_before'])} -> {_percent(episode['rate_after'])}"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}".replace(".0%", "%")


def _moment(at: str, item: str | None) -> str:
    return f"{at[:19]}Z" + (f", at {item}" if item else "")
