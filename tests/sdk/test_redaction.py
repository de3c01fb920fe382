import json
from dataclasses import dataclass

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
