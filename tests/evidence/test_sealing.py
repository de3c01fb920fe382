"""Grounding an answer in the SDK, and sealing the item."""

import pytest

import papayya
from papayya.core.errors import Refused
from papayya.core.grading import grade
from papayya.evidence.sealing import Sealed
from papayya.sdk.recording import grounding
from tests.evidence.forging import files_of, load
from tests.evidence.own_runs import NOTES, record_of, seal, write_agent

TEXT = "Crème de miel is whipped."


def claiming(supports, **options):
    def main(run, question):
        return run.claim("It is whipped.", supports(run.evidence("notes://1", TEXT)))

    return record_of(papayya.agent(main, **options))


@pytest.mark.parametrize(
    ("supports", "span"),
    [
        (lambda id: id, [0, 26]),
        (lambda id: [id, id], [0, 26]),
        (lambda id: (id, 0, 6), [0, 6]),
        (lambda id: [(id, (7, 9))], [7, 9]),
        (lambda id: [[id, 7, 9]], [7, 9]),
        (lambda id: (id, "miel"), [10, 14]),
    ],
)
def test_each_way_to_give_a_support_is_a_span_in_bytes(tmp_path, audit, supports, span):
    record = claiming(supports)
    run = seal(record, tmp_path / "run")
    [claim] = [line["event"]["claim"] for line in load(run, "trace.jsonl")[1:] if "claim" in line["event"]]

    assert (grade(record).outcome, audit(run)["ok"]) == ("ok", True)
    assert [support["span"] for support in claim["supports"]] == [span]


@pytest.mark.parametrize(
    ("supports", "options", "reason", "boundary"),
    [
        (lambda id: [], {}, "claim_unsupported", "verification"),
        (lambda id: [id, id], {"min_supports": 2}, "claim_unsupported", "verification"),
        (lambda id: [(id, 0, 27)], {}, "claim_bad_span", "grounding"),
        (lambda id: [(id, 5, 5)], {}, "claim_bad_span", "grounding"),
        (lambda id: [(id, -1, 5)], {}, "claim_bad_span", "grounding"),
        (lambda id: [(id, "0", "5")], {}, "claim_bad_span", "grounding"),
        (lambda id: [(id, "never said")], {}, "claim_bad_span", "grounding"),
        (lambda id: ["ev_v1_" + "0" * 64], {}, "claim_unknown_evidence", "grounding"),
        (lambda id: [None, 5, {}], {}, "claim_unknown_evidence", "grounding"),
        (lambda id: None, {}, "claim_unsupported", "verification"),
    ],
)
def test_a_bad_claim_degrades_the_item_and_fails_its_audit(tmp_path, audit, supports, options, reason, boundary):
    record = claiming(supports, **options)
    report = audit(seal(record, tmp_path / "run"))

    assert (grade(record).outcome, grade(record).reason) == ("degraded", f"user:{reason}")
    assert (report["boundary"], report["kind"], report["integrity"]["ok"]) == (boundary, "reasoning", True)
    assert {"final_claims"} == {f["check"] for f in report["findings"]} & {"final_claims", "stored_report"}


def test_sealing_is_deterministic_across_executions_and_places(originals, tmp_path):
    again = seal(record_of(write_agent(tmp_path / "elsewhere")), tmp_path / "run")
    meta = load(again, "run_meta.json")

    assert files_of(again) == files_of(originals / "ours")
    assert (meta["producer"], meta["producer_version"]) == ("papayya", papayya.__version__)
    assert files_of(again)["provenance/notes/notes.txt"] == NOTES.encode()


def test_the_first_format_never_changes():
    """Runs that were sealed in the past must rebuild to the same bytes."""
    record = {"id": "0" * 32, "agent": "a", "input": {"b": 1, "a": 2}, "plan": {"steps": ["s"]}}
    evidence = {"kind": "evidence", "uri": "u", "text": "t"}
    claim = {"kind": "claim", "text": "c", "supports": [{"evidence": "e", "span": [0, 1]}]}
    steps = [{"label": "s", "input": 1, "output": 2, "grounding": [evidence, claim]}, {"label": "output", "output": 3}]

    assert Sealed(record | {"steps": steps}, "0.1.0").manifest_digest == (
        "ef08421494e9bddba6f953de32e9b50b5c27b75654a4b7a58d750556c60fc950"
    )


def stepping(labels, **options):
    return record_of(papayya.agent(lambda run, question: [run.step(label, str)(1) for label in labels], **options))


@pytest.mark.parametrize(
    ("declared", "ran", "boundary", "said"),
    [
        (None, "abab", None, None),
        ("ab", "abab", None, None),
        ("abc", "ab", "verification", 'The planned step "c" never ran.'),
        ("ab", "ba", "verification", 'The step "b" ran before "a", and is planned after it.'),
        ("a", "ab", "execution", '("b") ran, and is not in the plan.'),
    ],
)
def test_the_plan_is_the_declared_steps_or_else_the_observed(tmp_path, audit, declared, ran, boundary, said):
    run = seal(stepping(ran, steps=declared and list(declared)), tmp_path / "run")
    report = audit(run)

    assert [node["parameters"]["label"] for node in load(run, "plan.json")["nodes"]] == [*(declared or "ab"), "output"]
    assert report["boundary"] == boundary
    assert [finding["message"].endswith(said) for finding in report["findings"]] == [True] * bool(said)


@pytest.mark.parametrize("declared", [["outer"], ["outer", "inner"], ["inner", "outer"]])
def test_a_step_inside_another_may_be_declared_or_not(tmp_path, audit, declared):
    def main(run, question):
        return run.step("outer", lambda: run.step("inner", str)(1))()

    assert audit(seal(record_of(papayya.agent(main, steps=declared)), tmp_path / "run"))["ok"]


def test_an_imported_item_seals(tmp_path, audit):
    steps = [{"label": "output", "input": "raw", "llm": {"model": "m"}}, {"label": "output", "output": None}]

    assert audit(seal({"id": "1" * 32, "agent": "a", "steps": steps}, tmp_path / "run"))["ok"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"running": True}, "has not finished"),
        ({"steps_dropped": 3}, "over a limit"),
        ({"plan": {"steps": "search"}}, "malformed"),
        ({"steps": [{"label": "output", "grounding": 5}]}, "malformed"),
        ({"steps": [{"label": "output", "grounding": [{"kind": "evidence", "uri": "u"}]}]}, "malformed"),
        ({"steps": [{"label": "output", "grounding": [{"kind": "claim", "text": "c"}]}]}, "supports is missing"),
    ],
)
def test_what_cannot_be_sealed_is_refused(change, said):
    with pytest.raises(Refused, match=said):
        Sealed(stepping("a") | change)


@pytest.mark.parametrize(("name", "path"), [("..", "x"), ("notes", "../../x"), ("a/b", "x"), ("notes", "/x")])
def test_a_records_pin_cannot_write_outside_the_run(name, path):
    pin = {"kind": "pin", "name": name, "path": "p", "folder": True, "files": {path: "0" * 64}}

    with pytest.raises(Refused, match="cannot be sealed"):
        Sealed(stepping("a") | {"steps": [{"label": "output", "grounding": [pin]}]})


def test_evidence_that_was_redacted_stays_out_of_the_record_and_is_not_sealed():
    record = claiming(lambda id: id, redact=lambda value: value.replace("miel", "*") if type(value) is str else value)

    assert "miel" not in str(record)
    with pytest.raises(Refused, match="was redacted"):
        Sealed(record)


def test_evidence_past_the_limit_costs_the_item_nothing_but_its_seal(monkeypatch):
    monkeypatch.setattr(grounding, "ITEM_BYTES", 100)
    record = claiming(lambda id: id)

    assert grade(record).ok
    with pytest.raises(Refused, match="over a limit"):
        Sealed(record)


def test_a_pin_that_cannot_be_read_degrades_the_item(tmp_path):
    record = record_of(papayya.agent(lambda run, question: str(run.pin("corpus", tmp_path / "gone"))))

    assert grade(record).reason == "user:pin_unreadable:corpus"


def test_a_pin_that_changed_since_is_refused_and_nothing_is_left(tmp_path):
    record = record_of(write_agent(tmp_path / "code"))
    (tmp_path / "code/notes.txt").write_text("Rewritten.")

    with pytest.raises(Refused, match=r"has another hash.*--pin notes=PATH"):
        seal(record, tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["code"]


def test_a_run_is_never_written_over(tmp_path):
    (tmp_path / "run").mkdir()
    before = files_of(seal(stepping("a"), tmp_path / "run"))
    seal(stepping("a"), tmp_path / "run")

    with pytest.raises(Refused, match="never written over"):
        seal(stepping("b"), tmp_path / "run")
    assert files_of(tmp_path / "run") == before


def test_with_no_server_grounding_still_gives_its_values(tmp_path, monkeypatch):
    monkeypatch.setenv("PAPAYYA_HOME", str(tmp_path))

    @papayya.agent
    def main(run):
        return run.claim("So.", run.evidence("u", "t")), run.pin("corpus", tmp_path)

    assert main() == ("So.", tmp_path)
