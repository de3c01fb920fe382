import json

import pytest

import papayya
from papayya.core.errors import Refused
from papayya.core.grading import grade
from papayya.core.record import error_of, input_problem, output_of
from papayya.core.validation import clean_record
from tests.factories import store
from tests.sdk.support import execute, save_fixture, write

SECRET = "the-patient's-name"
NOTES = {7: f"Seen today: {SECRET}"}
calls = []


@papayya.llm
def ask(text):
    calls.append(text)
    return '{"ward": "3"}'


def triage(note):
    return json.loads(ask(note))


private = papayya.agent(triage, input_ref=lambda note: 7, load_input=NOTES.__getitem__)


def again(agent, record, **work):
    return clean_record(agent.execute({"id": record["id"], "input_ref": record["input_ref"], **work}))


def test_a_reference_is_recorded_and_no_steps_input_is(sent):
    by_hand = papayya.agent(triage, load_input=NOTES.__getitem__)

    results = [private(NOTES[7]), by_hand.run(NOTES[7], input_ref=7), by_hand.run(input_ref=7)]

    records = [clean_record(record) for record in sent()]
    assert results == [{"ward": "3"}] * 3
    assert [(record["input_ref"], input_problem(record)) for record in records] == [(7, "")] * 3
    assert SECRET not in json.dumps(records)


@pytest.mark.parametrize(
    ("refer", "why"),
    [(None, "no input_ref"), (lambda n: 1 / 0, "ZeroDivisionError"), (lambda n: n * 500, "too long"), (iter, "plain")],
)
def test_without_a_usable_reference_the_input_is_still_not_recorded(sent, capsys, refer, why):
    assert papayya.agent(triage, input_ref=refer, load_input=NOTES.get)(NOTES[7]) == {"ward": "3"}

    [record] = sent()
    assert input_problem(clean_record(record)) == "none"
    assert SECRET not in json.dumps(record)
    assert why in capsys.readouterr().err


def test_a_private_agent_stays_private_inside_another():
    record = execute(papayya.agent(lambda key: private(NOTES[key])), 7)

    assert (output_of(record), SECRET in json.dumps(record)) == ({"ward": "3"}, False)


def test_a_call_is_matched_by_its_digest_until_the_input_changes(monkeypatch):
    record = execute(private, NOTES[7])
    calls.clear()
    work = {"recorded": record["steps"], "answers": "recorded_or_live"}

    assert SECRET not in json.dumps(record)
    assert (again(private, record, **work)["steps"][0]["reused"], calls) == (True, [])
    monkeypatch.setitem(NOTES, 7, "Amended.")
    assert ("reused" in again(private, record, **work)["steps"][0], calls) == (False, ["Amended."])


def test_the_loader_may_be_async():
    async def load(key):
        return NOTES[key]

    assert output_of(again(papayya.agent(triage, load_input=load), execute(private, NOTES[7]))) == {"ward": "3"}


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({}, "Give the agent load_input="),
        ({"load_input": {}.get}, "returned None"),
        ({"load_input": {}.pop}, "raised KeyError"),
    ],
)
def test_an_input_that_cannot_be_loaded_is_never_run_as_none(options, why):
    record = execute(private, NOTES[7])
    calls.clear()

    failed = again(papayya.agent(triage, **options), record)

    assert (grade(failed).reason, failed["input_ref"], calls) == ("error:UnrunnableInput", 7, [])
    assert why in error_of(failed)["message"]


def test_verify_loads_the_input_itself_and_names_one_that_is_gone(offline_cli, tmp_path):
    empty = papayya.agent(lambda note: "", name="triage", input_ref=len, load_input=str)
    for note in ("a", "bb"):
        save_fixture(tmp_path / "fixtures", execute(empty, note, item_id=note))
    write(tmp_path / "agent.py", "triage = papayya.agent(lambda note: note, name='triage', load_input={1: 'x'}.get)")

    results = offline_cli("verify", "--json").json["results"]

    assert [result["verdict"] for result in results] == ["fixed", "unrunnable_input"]


def test_a_reference_needs_a_loader():
    with pytest.raises(Refused, match="needs load_input"):
        papayya.agent(triage, input_ref=len)
    with pytest.raises(Refused, match="needs load_input"):
        papayya.agent(triage).run("note", input_ref=7)


def test_a_probe_finds_what_went_wrong_in_outputs_that_were_redacted(project, cli):
    def blank_out(value):
        return "[text]" if isinstance(value, str) else value

    summarise = papayya.agent(lambda n: {"name": SECRET, "ward": "3" if n > 2 else ""}, name="notes", redact=blank_out)
    records = [execute(summarise, n, item_id=str(n), partition_key="acme") for n in range(60)]
    store(project, records)

    proposals = cli("pull", "--like", "0", "--json").json["proposals"]

    assert output_of(records[0]) == output_of(records[-1]) == {"name": "[text]", "ward": "[text]"}
    assert ("ward", 3) in [(proposal["field_key"], proposal["count"]) for proposal in proposals]
