"""Runs of our own: an agent that grounds its answer, executed and sealed without a server."""

import json
import textwrap
from pathlib import Path

from papayya.core import values
from papayya.core.validation import clean_record, serialise
from papayya.evidence.sealing import Sealed
from papayya.sdk.loading import load_agents

ITEM = "0b9d1c1e-7a52-4c0e-9f55-2f0d6b7c1a11"
NOTES = "Keepers open hives in spring.\nCrème de miel is ripe when capped.\n"
KEEPER = """
from pathlib import Path

import papayya

HERE = Path(__file__).parent


def search(run, notes, question):
    return {run.evidence(f"notes://{n}", line): line for n, line in enumerate(notes.read_text("utf-8").splitlines())}


def ask(question, lines):
    (HERE / "calls.log").write_text("called")
    return {"text": "When it is capped.", "because": lines[-1]}


@papayya.agent(name="keeper", version="v1", steps=["search", "ask"], min_supports=2)
def keeper(run, question):
    notes = run.pin("notes", HERE / "notes.txt")
    found = run.step("search", lambda question: search(run, notes, question))(question)
    reply = run.llm_step("ask", ask)(question, list(found.values()))
    first, second = found
    return run.claim(reply["text"], supports=[(first, 0, 7), (second, "ripe when capped")])
"""


def write_agent(folder, source=KEEPER):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "notes.txt").write_bytes(NOTES.encode())
    (folder / "agent.py").write_text(textwrap.dedent(source), encoding="utf-8")
    return folder / "agent.py"


def record_of(agent, input=None, **names):
    """As a server would hold it. `agent` is an agent, or a file that has one."""
    if isinstance(agent, Path):
        [agent] = load_agents(agent).values()
    input, loss = values.encode({"question": "When is honey ripe?"} if input is None else input)
    work = {"id": ITEM, "item_id": "q-1", "partition_key": "acme", "input": input, **names}
    return json.loads(serialise(clean_record(agent.execute(work) | {"input_loss": loss})))


def seal(record, out):
    sealed = Sealed(record)
    sealed.write(out, lambda name, path, _: Path(sealed.pinned_at[name], path if sealed.pins[name]["folder"] else ""))
    return out
