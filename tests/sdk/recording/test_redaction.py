import json
from dataclasses import dataclass

import pytest

import papayya
from papayya.core.grading import grade
from papayya.core.record import input_problem
from tests.sdk.support import chat, chat_chunks, execute, replay

SECRET = "078-05-1120"


@dataclass
class Person:
    ssn: str


def mask(value):
    return value.replace(SECRET, "***") if isinstance(value, str) else value


def test_a_secret_leaves_by_no_route_and_the_caller_still_has_it(wire, sent):
    @papayya.agent(redact=mask, name="private", checks=[lambda out: f"saw {SECRET}"])
    def agent(run, doc):
        run.llm_step("ask", lambda text: chat(text))(SECRET)
        list(run.llm_step("stream", lambda: iter(chat_chunks(SECRET[:5], SECRET[5:])))())
        list(run.step("pieces", lambda: (piece for piece in (SECRET[:5], SECRET[5:])))())
        run.step("people", lambda: [Person(SECRET)], expect_coverage=[SECRET])()
        try:
            run.step("parse", int)(SECRET)
        except ValueError:
            return doc

    assert agent({"ssn": SECRET}) == {"ssn": SECRET}
    papayya.signal("1", agent="private", reason=SECRET, corrected_output={"ssn": SECRET})
    [item] = sent()
    assert len(wire.signals) == 1
    assert SECRET[5:] not in json.dumps([item, wire.signals])
    assert (item["input"], input_problem(item)) == ({"ssn": "***"}, "redacted")


def test_a_hook_for_dicts_reaches_nested_ones_and_cannot_alter_the_original():
    def drop(value):
        if isinstance(value, dict):
            value.pop("ssn", None)
        return value

    record = execute(papayya.agent(lambda doc: len(doc["people"][0]), name="a", redact=drop), {"people": [{"ssn": 1}]})
    assert (record["input"], record["steps"][0]["output"]) == ({"people": [{}]}, 1)


def test_an_input_that_the_hook_leaves_alone_can_still_be_run_again():
    assert input_problem(execute(papayya.agent(len, redact=mask), "harmless")) == ""


def test_facts_are_taken_before_redaction():
    def agent(run, summary):
        return run.step("s", lambda: {"summary": summary}, expect_fields=["summary"])()

    blind = papayya.agent(agent, redact=lambda value: None)
    assert grade(execute(blind, "")).reason == "conservation:field:summary"
    good = grade(execute(blind, "four"))
    assert (good.outcome, [step.size for step in good.steps]) == ("ok", [4, 4])


def test_a_hook_that_raises_leaks_nothing_and_breaks_nothing(sent, capsys):
    assert papayya.agent(lambda doc: doc, name="a", redact=lambda value: 1 / 0)(SECRET) == SECRET
    assert SECRET not in json.dumps(sent())
    assert "redact hook raised ZeroDivisionError" in capsys.readouterr().err


def test_a_call_whose_input_was_redacted_is_matched_by_what_it_really_was():
    ask = papayya.llm("ask")(len)
    record = execute(papayya.agent(lambda: ask(SECRET), name="a", redact=mask))
    assert "misses" not in replay(papayya.agent(lambda: ask(SECRET), name="a"), record)
    assert "misses" in replay(papayya.agent(lambda: ask("***"), name="a"), record)


def without_jane(value):
    if isinstance(value, dict):
        return {key.replace("Jane Doe", "someone"): child for key, child in value.items() if key != "Jane Roe"}
    return value.replace("Jane", "***") if isinstance(value, str) else value


@pytest.mark.parametrize("kind", ["step", "llm_step"])
def test_a_key_that_the_hook_hides_is_not_in_the_facts(kind):
    answer = {"summary": "", "owed": {"Jane Doe": {"sum": 1}, "Jane Roe": 2}}
    make = (lambda: answer) if kind == "step" else (lambda: chat(json.dumps(answer)))

    record = execute(papayya.agent(lambda run: getattr(run, kind)("s", make)(), name="a", redact=without_jane), {})

    assert "Jane" not in json.dumps(record)
    facts = [(step.paths, step.partial) for step in grade(record).steps]
    assert facts == [({"summary": "blank", "owed": "filled"}, True)] * 2


def test_facts_stay_whole_when_only_values_are_hidden():
    [facts] = grade(execute(papayya.agent(lambda: {"ssn": SECRET}, name="a", redact=mask), {})).steps
    assert (facts.paths, facts.partial) == ({"ssn": "filled"}, False)
