import json

from papayya.alerts.models import Alert
from recovery.drift import api
from recovery.drift.scans import reading
from tests.recovery.drift.support import BLANK, GOOD, feed, records, send
from tests.support import MARKER


def test_an_operator_scans_looks_acknowledges_and_accepts(project, cli, monkeypatch):
    monkeypatch.setattr(reading, "ITEMS", 120)
    monkeypatch.setattr(api, "_SCAN_SECONDS", 0)
    assert "no baseline yet" in cli("drift", "baselines").out
    send(project, records([GOOD] * 57, agent_version="v1"))
    assert cli("drift", "scan").code == 0
    assert "learning, 57 of 200" in cli("drift", "baselines").out
    bad = records([BLANK] * 8, agent_version="v2")
    send(project, records([GOOD] * 143, agent_version="v1") + bad)

    scanned = cli("drift", "scan", "--json")

    [episode] = scanned.json["episodes"]
    assert (scanned.code, scanned.json["scanned"], scanned.json["opened"]) == (1, 151, 1)
    assert episode == episode | {
        "agent": "summarizer",
        "label": "output",
        "conditions": ["field_blank:summary"],
        "tenants": ["acme"],
        "count": 8,
        "state": "open",
        "first_item": bad[0]["id"],
        "first_item_id": bad[0]["item_id"],
        "detected_item_id": bad[3]["item_id"],
    }
    assert cli("drift", "list", "--agent", "summarizer", "--json").json["episodes"] == [episode]
    short = episode["id"][:8]
    assert short in cli("drift", "list").out
    shown = cli("drift", "show", short).out
    for part in ('gave no value for "summary"', "0% -> 100%", "version v1 -> v2", f"--drift-episode {episode['id']}"):
        assert part in shown

    assert cli("drift", "acknowledge", short, "--json").json["state"] == "acknowledged"
    assert cli("drift", "scan").code == 0
    assert cli("drift", "accept", short, "--json").json["state"] == "accepted"
    assert cli("drift", "list", "--state", "open", "--json").json["episodes"] == []
    assert cli("drift", "acknowledge", short).code == 2


def test_a_slip_is_refused_rather_than_answered_with_no_episodes(project, cli):
    feed(project, [GOOD])

    for arguments, advice in (
        (("list", "--agent", "sumarizer"), 'Did you mean "summarizer"'),
        (("baselines", "--agent", "sumarizer"), 'Did you mean "summarizer"'),
        (("list", "--state", "opne"), "one of open, acknowledged"),
        (("show", "beef"), "papayya drift list"),
    ):
        refused = cli("drift", *arguments)
        assert (refused.code, refused.out, advice in refused.err) == (2, "", True), refused


def test_an_alert_holds_no_payload_value_even_when_a_check_quotes_one(project):
    feed(project, ["done"] * 200, steps=[{"label": "ask", "output": "x" * 30}])
    feed(project, [MARKER] * 5, steps=[{"label": "ask", "output": MARKER, "checks": [{"reason": f"said {MARKER}"}]}])

    assert dict(Alert.objects.get().facts)["conditions"] == ["verdict:user:…"]
    assert MARKER not in json.dumps(list(Alert.objects.values("title", "facts", "path")))
