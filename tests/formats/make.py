"""Writes a sample of each stored format into a new folder: `python -m tests.formats.make tests/formats/samples/NAME`.

Make one when a format changes. Never change one that has been released: users have such files.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from papayya.site.startup import start_django
from tests.formats import incident
from tests.server import plain_env

AGENT = """import papayya


def ask(question):
    return {"text": "When it is capped."}


@papayya.agent(name="keeper", version="v1", steps=["ask"])
def keeper(run, question):
    notes = run.evidence("notes://1", "Honey is ripe when it is capped.")
    reply = run.llm_step("ask", ask)(question)
    return {"answer": run.claim(reply["text"], supports=[(notes, "it is capped")])}
"""


def fill(out):
    """One project with a little of everything, made by the operations that the API calls."""
    from papayya.alerts.channels import add_channel
    from papayya.ledger.costs.rates import set_rate
    from papayya.operations import retention
    from papayya.sdk.loading import load_agents
    from recovery.cohorts.fixtures import fixtures_of
    from recovery.probes.search import search_like
    from replay.audits import store as keeping
    from replay.audits import tasks
    from replay.repairs.decisions import decide
    from signals.recording import record_signal
    from tests.evidence.own_runs import record_of, seal
    from tests.factories import ProjectFactory, make_item, make_items, store
    from tests.recovery.drift.support import BLANK, GOOD, feed
    from tests.replay.releases import support as releases
    from tests.replay.repairs.support import incident_of, replayed

    project, actor = ProjectFactory(name="sample"), "sample"
    add_channel(project, "email", "operator@example.com", actor=actor)
    set_rate(project, model="house", input=3, output=15, actor=actor)
    retention.change(project, actor=actor, item_days=36_500)
    feed(project, [GOOD] * 200 + [BLANK] * 5, input=None)

    (out / "agent.py").write_text(AGENT)
    (agent,) = load_agents(out / "agent.py").values()
    record = record_of(agent)
    seal(record, out / "sealed")
    keeping.seal(store(project, [record])[0], actor=actor)
    tasks.audit_sealed_runs()

    keeper = {"agent": "keeper", "agent_version": "v0", "input": {"question": "When?"}}
    make_item(project, **keeper, output={"answer": "\x00\ud83d", "big": 2**64 + 1, "one": 1.0}, item_id="awkward")
    hollow, _ = make_items(project, 2, **keeper | releases.call(1_000) | {"output": {"answer": ""}})
    record_signal(project, {"item": hollow, "reason": "It is blank."}, actor=actor)
    proposal = search_like(hollow, actor=actor).proposals[0]
    preview = releases.preview_of(project, **proposal.selection)
    (out / "fixtures").mkdir()
    for n, fixture in enumerate(fixtures_of(preview, [preview.items.exclude(pk=hollow.pk).get().pk])):
        (out / "fixtures" / f"{n}.json").write_text(json.dumps(fixture, indent=2) + "\n")
    releases.deploy(project, "v2", agent="keeper")
    releases.start(project, preview)
    releases.execute(releases.call(900) | {"output": {"answer": "Soon."}})

    decide(replayed(incident_of(project)), approve=True, actor=actor)


def spool(out):
    from papayya.sdk.sending.spool import ITEMS, SIGNALS, Spool
    from tests.factories import RecordFactory

    os.environ["PAPAYYA_SPOOL_DIR"] = str(out / "spool")
    signal = {"item_id": "spooled", "agent": "summarizer", "partition_key": "acme", "external_id": "ticket-1"}
    Spool().put(ITEMS, [json.dumps(RecordFactory.build(item_id="spooled"))])
    Spool().put(SIGNALS, [json.dumps(signal | {"verdict": "bad", "source": "ticket"})])


def main(out):
    out.mkdir(parents=True)
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as home:
        env = plain_env(PAPAYYA_HOME=home, PAPAYYA_EMAIL_URL="dummymail://")
        os.environ.clear()
        os.environ.update(env)
        start_django()

        from django.core.management import call_command

        call_command("migrate", verbosity=0)
        fill(out)
        spool(out)
        printed = subprocess.check_output([sys.executable, "-m", "tests.formats.answers"], env=env)
        (out / "answers.json").write_bytes(printed)
        (out / "ats.adapter.json").write_text(json.loads(printed)["adapters/ats/"]["text"])
        with closing(sqlite3.connect(f"{home}/papayya.sqlite3")) as database:
            (out / "database.sql").write_text("\n".join(database.iterdump()) + "\n")
        subprocess.check_call(["cp", "-r", f"{home}/files", out])
    incident.write(out / "incident")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
