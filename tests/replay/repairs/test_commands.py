import gzip
import json
from pathlib import Path

import pytest

import papayya
from papayya.cli.client import Client
from replay.repairs import proposals
from replay.repairs.models import Observation
from tests.factories import make_items
from tests.replay.repairs.support import HEALTHY, RENAMED, REPAIR
from tests.support import MARKER


@pytest.fixture
def repair(cli, monkeypatch):
    """The replay runs as the request commits, in place of a worker."""
    monkeypatch.setattr(proposals.replay_proposal, "apply_async", lambda args, **_: proposals.replay_proposal(*args))
    return lambda *arguments: cli("repair", *arguments)


def observe(repair, flag, *payloads, name="a/b c"):
    Path(file := f"{flag}.jsonl").write_text("".join(json.dumps(payload) + "\n" for payload in payloads))
    return repair("observe", "--integration", name, f"--{flag}", file, "--json")


def test_from_files_to_an_adapter_and_no_value_is_sent(repair, monkeypatch):
    sent, send = [], Client.send
    monkeypatch.setattr(
        Client, "send", lambda *arguments, **options: sent.append(arguments) or send(*arguments, **options)
    )
    assert observe(repair, "healthy", HEALTHY | {"id": MARKER}).json["incident"] is None
    observed = observe(repair, "failing", RENAMED | {"id": MARKER}, HEALTHY).json
    incident = observed["incident"][:8]

    proposed = repair("propose", incident, "--json")

    assert (observed["failing"], observed["matching"]) == (1, 1)
    assert "full_name" in str(sent)
    assert MARKER not in str(sent)
    assert (proposed.code, proposed.json["passed"], proposed.json["operations"]) == (0, True, REPAIR)
    assert [(result["passed"], result["mismatches"]) for result in proposed.json["results"]] == [(True, [])]
    assert repair("approve", proposed.json["proposal"]).code == 0
    assert repair("adapter", "--integration", "a/b c", "--out", "healthy.jsonl").code == 2
    assert papayya.adapter(repair("adapter", "--integration", "a/b c", "--json").json["file"])(RENAMED)[
        "candidate"
    ] == {
        "name": "Bo",
        "salary": "80000",
    }
    assert "1 reconciled, 0 missing" in repair("reconcile", incident, "--note", "Sent again.").out
    assert "reconciled" in repair("list").out.splitlines()[1]
    assert "approved" in repair("show", incident).out


def test_a_failing_proposal_says_what_to_do_next_and_that_works(repair):
    observe(repair, "healthy", {"name": "a", "age": 1}, name="ats")
    incident = observe(repair, "failing", {"first_name": "a", "last_name": "b"}, name="ats").json["incident"]

    failed = repair("propose", incident)

    assert failed.code == 1
    assert "$.age is not repairable" in failed.out
    assert "--choose '$.name=$.first_name'" in failed.err
    assert "--integration ats --optional '$.age'" in failed.err
    assert "optional: $.age" in repair("declare", "--integration", "ats", "--optional", "$.age").out
    assert repair("propose", incident, "--choose", "$.name=$.first_name").code == 0
    Path("mine.json").write_text('[{"op": "shell"}]', encoding="utf-16")
    unsafe = repair("propose", incident, "--candidate", "mine.json", "--json")
    assert (unsafe.code, unsafe.json["state"], unsafe.json["passed"]) == (1, "unsafe", False)
    assert repair("reject", unsafe.json["proposal"]).code == 0
    assert repair("declare", "--integration", "ats", "--clear", "optional", "--json").json["declared"]["optional"] == []


def test_files_are_read_as_people_save_them_and_once(repair):
    Path("in").mkdir()
    Path("in/pretty.JSON").write_text(json.dumps(HEALTHY, indent=2), encoding="utf-8-sig", newline="\r\n")
    Path("in/array.json.gz").write_bytes(gzip.compress(json.dumps([HEALTHY, HEALTHY]).encode()))
    Path("cut.jsonl").write_text(json.dumps(HEALTHY) + '\n{"id":\n')
    command = ("observe", "--integration", "ats", "--json", "--healthy", "in")

    cut = repair(*command, "cut.jsonl")
    assert (cut.code, Observation.objects.count()) == (2, 0)
    assert "Line 2 of cut.jsonl" in cut.err

    assert repair(*command).json["healthy"] == 3
    assert repair(*command).json["duplicates"] == 3


def test_an_incident_opens_on_a_selection(repair, project):
    make_items(project, 1, input=HEALTHY)
    make_items(project, 2, input=RENAMED, output="")

    assert repair("open", "--agent", "summarizer", "--integration", "ats", "--json").json["missing"] == 2


def test_githubs_payloads_once_learned_open_no_incident(repair, shared_data):
    folder = shared_data / "payloads" / "github-issues"

    observed = repair("observe", "--integration", "github", "--healthy", folder, "--failing", folder, "--json").json

    assert (observed["incident"], observed["matching"]) == (None, 28)
