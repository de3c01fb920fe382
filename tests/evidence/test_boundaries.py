"""Each typical failure, for each producer. Unless a test says otherwise, every hash above the edit is re-sealed."""

import pytest

from tests.evidence.forging import (
    canonical,
    citation,
    edit,
    edit_events,
    first,
    load,
    reseal,
    reseal_hashes,
    save,
    sha,
)
from tests.evidence.retrieval_runs import retrieval_run


def failure(report):
    """The earliest boundary, and the checks that failed there."""
    return report["boundary"], {f["check"] for f in report["findings"] if f["boundary"] == report["boundary"]}


def invariants(report):
    return {(check["name"], check["invariant_id"]) for check in report["checks"] if check["passed"] is False}


def pinned(run):
    return "provenance/corpus.jsonl" if run.name == "theirs" else "provenance/notes/notes.txt"


def edit_supports(run, change):
    """With the statement's markers to match."""

    def in_claim(events):
        claim = first(events, "claim")["claim"]
        change(claim["supports"])
        markers = (f"[evidence:{citation(each)}]" for each in claim["supports"] if each["kind"] == "evidence")
        claim["statement"] = " ".join(["So it is.", *markers])

    edit_events(run, in_claim)
    reseal(run)


def test_a_healthy_run_passes_every_check_and_boundary(run, audit):
    report = audit(run)

    assert (report["ok"], report["boundary"], report["kind"], report["findings"]) == (True, None, None, [])
    assert [check["passed"] for check in report["checks"]] == [True] * 10
    assert set(report["boundaries"].values()) == {True}
    assert report["checks"][7]["name"] == ("required_steps" if run.name == "theirs" else "plan_agreement")


def test_control_sealing_again_without_an_edit_changes_nothing(run, audit):
    before = audit(run)
    reseal(run)

    assert audit(run) == before


def test_too_little_evidence_is_a_valid_result(tmp_path, audit):
    assert audit(retrieval_run(tmp_path / "run", top_k=1))["ok"]


@pytest.mark.parametrize("change", [{"description": 5}, {"surprise": True}, {"version": True}])
def test_input_invalid_shape(run, audit, change):
    edit(run, "spec.json", lambda spec: spec.update(change))
    reseal(run)
    report = audit(run)

    assert (*failure(report), report["files"], report["kind"]) == ("input", {"shape"}, ["spec.json"], "reasoning")
    assert next(iter(change)) in report["findings"][0]["message"]


def test_input_changed_content_identity(run, audit):
    edit(run, "spec.json", lambda spec: spec.update(version=2))
    reseal_hashes(run)
    report = audit(run)

    assert (*failure(report), report["kind"]) == ("input", {"content_identity"}, "corruption")
    assert report["integrity"]["ok"]


def test_an_authors_own_spec_id_is_not_a_failure(theirs, audit):
    computed = load(theirs, "spec.json")["id"]
    spec = (theirs / "spec.json").read_text()
    for name in ("plan.json", "trace.jsonl", "run_meta.json"):
        (theirs / name).write_text((theirs / name).read_text().replace(computed, "ticket-4411"))
    reseal(theirs)
    (theirs / "spec.json").write_text(spec.replace(computed, "ticket-4411"))
    reseal_hashes(theirs)

    assert audit(theirs)["findings"] == []


def test_planning_missing_dependency(run, audit):
    edit(run, "plan.json", lambda plan: plan["nodes"][1].update(dependencies=["node_v1_gone"]))
    reseal(run)
    report = audit(run)

    assert (*failure(report), report["files"]) == ("planning", {"core_invariants", "plan_matches_spec"}, ["plan.json"])
    assert invariants(report) == {("core_invariants", "INV-SCH-001")}


def test_planning_cycle(run, audit):
    edit(run, "plan.json", lambda plan: plan["nodes"][0].update(dependencies=[plan["nodes"][-1]["id"]]))
    report = audit(run)

    assert report["boundary"] == "planning"
    assert any("cycle" in finding["message"] for finding in report["findings"])


@pytest.mark.parametrize(
    "change",
    [lambda plan: plan["nodes"].pop(), lambda plan: plan["nodes"][1]["step"].update(tool_requests=[])],
    ids=["action", "tool request"],
)
def test_planning_missing(run, audit, change):
    edit(run, "plan.json", change)
    reseal(run)
    report = audit(run)

    assert (*failure(report), report["kind"]) == ("planning", {"plan_matches_spec"}, "reasoning")


@pytest.mark.parametrize(
    ("key", "checks"), [("result", {"core_invariants", "tool_linkage"}), ("call", {"core_invariants"})]
)
def test_execution_unmatched_call_or_result(run, audit, key, checks):
    edit_events(run, lambda events: events.remove(first(events, key)))
    reseal(run)
    report = audit(run)

    assert (*failure(report), report["files"]) == ("execution", checks, ["trace.jsonl"])
    assert (("tool_linkage", "INV-TLK-001") in invariants(report)) == (key == "result")


def test_execution_failed_tool(run, audit):
    edit_events(run, lambda events: first(events, "result")["result"].update(success=False, error="index is locked"))
    reseal(run)
    report = audit(run)

    assert failure(report) == ("execution", {"tool_success"})
    assert "index is locked" in report["findings"][0]["message"]
    assert invariants(report) == set()


def test_execution_incomplete_action(run, audit):
    edit_events(run, lambda events: events.remove(first(events, "output")))
    reseal(run)
    report = audit(run)

    assert failure(report) == ("execution", {"core_invariants"})
    assert "never finished" in report["findings"][0]["message"]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("Other words entirely.")])
def test_grounding_missing_bytes_or_hash_drift(run, audit, damage):
    damage(path := min((run / "evidence").iterdir()))
    reseal(run)
    report = audit(run)

    assert (report["boundary"], report["files"]) == ("grounding", [f"evidence/{path.name}"])
    assert ("evidence_hashes", "INV-EVD-001") in invariants(report)
    assert (report["integrity"]["ok"], report["kind"]) == (True, "corruption")
    assert "Restore the pinned bytes" in report["next_step"]


@pytest.mark.parametrize("change", [{"span": [0, 9_000]}, {"span": [4, 4]}, {"span": [-3, 5]}, {"span": [1, 6]}])
def test_grounding_invalid_support_span(run, audit, change):
    edit_supports(run, lambda supports: supports[0].update(change))
    report = audit(run)

    assert (*failure(report), report["files"]) == ("grounding", {"support_spans"}, ["trace.jsonl"])
    assert (report["kind"], report["quarantined"]) == ("reasoning", False)
    assert "both the byte interval and its snippet hash" in report["next_step"]


def test_grounding_pinned_corpus_drifts(run, audit):
    (run / pinned(run)).write_bytes((run / pinned(run)).read_bytes() + b"\n")
    reseal(run)
    report = audit(run)

    assert (*failure(report), report["files"]) == ("grounding", {"provenance"}, [pinned(run)])


def test_grounding_an_index_that_is_pinned_but_not_of_the_corpus(theirs, audit):
    index = theirs / "provenance/index/bm25_index.json"
    old = sha(index.read_bytes())
    index.write_bytes(canonical(load(theirs, "provenance/index/bm25_index.json") | {"df": {"honey": 9}}))
    for name in ("trace.jsonl", "provenance/retrieval_provenance.json"):
        (theirs / name).write_text((theirs / name).read_text().replace(old, sha(index.read_bytes())))
    reseal(theirs)

    assert [(f["file"], "df" in f["message"]) for f in audit(theirs)["findings"]] == [
        ("provenance/index/bm25_index.json", True)
    ]


def test_verification_invariant(run, audit):
    edit_supports(run, lambda supports: supports.pop())
    report = audit(run)

    assert (report["boundary"], invariants(report)) == ("verification", {("derived_claim_grounding", "INV-GRD-002")})
    assert "minimum of evidence" in report["next_step"]
    assert "stored_report" in failure(report)[1]


def test_verification_linkage(run, audit):
    edit_supports(run, lambda supports: supports.append(supports[0] | {"kind": "claim", "ref_id": "claim_v1_gone"}))
    report = audit(run)

    assert (report["boundary"], invariants(report)) == ("verification", {("claim_justifications", "INV-LNK-001")})


@pytest.mark.parametrize("fate", ["rejected", "never validated"])
def test_verification_finalization(run, audit, fate):
    def unvalidate(events):
        output = next(e["output"] for e in events if e.get("output", {}).get("validated_claim_ids"))
        output["rejected_claim_ids"] = output["validated_claim_ids"] if fate == "rejected" else []
        output["validated_claim_ids"] = []

    edit_events(run, unvalidate)
    reseal(run)
    report = audit(run)

    assert failure(report) == ("verification", {"final_claims"})
    assert fate in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("derived_claim_grounding", lambda events: first(events, "claim")["claim"].update(statement="Uncited")),
        ("reasoning_trace", lambda lines: lines[0]["metadata"].pop("reasoning_trace")),
        ("insufficient_reasoning", lambda events: events.remove(first(events, "claim"))),
        ("finalize_present", lambda events: events[-1]["output"].update(type="verify")),
    ],
)
def test_verification_each_other_check_can_fail(run, audit, check, change):
    if check == "reasoning_trace":
        edit(run, "trace.jsonl", change)
    else:
        edit_events(run, change)
    reseal(run)
    report = audit(run)

    assert report["boundary"] == "verification"
    assert check in dict(invariants(report))


def test_verification_a_whole_step_is_missing(run, audit):
    node = load(run, "plan.json")["nodes"][0 if run.name == "theirs" else 1]["id"]
    edit_events(run, lambda events: [events.remove(event) for event in events[:] if event["step_id"] == node])
    reseal(run)
    report = audit(run)

    assert (report["boundary"], invariants(report)) == ("verification", {(report["checks"][7]["name"], "INV-ORD-001")})


@pytest.mark.parametrize(
    ("state", "name", "change"),
    [
        ("altered", "run_meta.json", lambda run: edit(run, "run_meta.json", lambda m: m.update(producer_version="9"))),
        ("absent", "fingerprint.txt", lambda run: (run / "fingerprint.txt").unlink()),
        ("untracked", "notes.txt", lambda run: (run / "notes.txt").write_text("mine")),
    ],
)
def test_packaging_without_resealing(run, audit, state, name, change):
    change(run)
    report = audit(run)

    assert (report["boundary"], report["files"], report["integrity"][state]) == ("packaging", [name], [name])
    assert (report["kind"], report["quarantined"], report["replay"]) == ("corruption", True, None)


def test_later_commands_may_add_their_own_files(run, audit):
    save(run, "replay/trace.jsonl", load(run, "trace.jsonl"))
    save(run, "verify.verify.json", load(run, "verify.json"))

    assert audit(run)["ok"]


def test_replay_checksum(run, audit):
    edit(run, "run_meta.json", lambda meta: meta.update(invariant_checksum="0" * 64))
    reseal_hashes(run)
    report = audit(run)

    assert failure(report) == ("replay", {"invariant_checksum"})
    assert report["files"] == ["plan.json", "trace.jsonl", "run_meta.json"]
    assert (report["findings"][0]["invariant_id"], report["quarantined"]) == ("INV-DET-001", True)


def test_replay_event_divergence(run, audit):
    edit_events(run, lambda events: first(events, "output")["output"].update(hint="added later"))
    reseal(run)
    report = audit(run)

    assert (*failure(report), report["kind"]) == ("replay", {"rebuilt_trace"}, "reasoning")
    assert [change["path"] for change in report["replay"]["diff"]["outputs"]] == ["output.hint"]


def test_replay_fingerprint_divergence_of_a_stored_replay(run, audit):
    lines = load(run, "trace.jsonl")
    lines[0]["metadata"]["run_meta"]["mode"] = "frozen"
    save(run, "replay/trace.jsonl", lines)
    report = audit(run)

    assert (*failure(report), report["files"]) == ("replay", {"stored_replay"}, ["replay/trace.jsonl"])
    assert report["stored_replay_diff"]["metadata"] == [
        {"path": "metadata.run_meta.mode", "before": "live", "after": "frozen"}
    ]


def test_replay_provenance_divergence(run, audit):
    def repin(events):
        if run.name == "theirs":
            first(events, "result")["result"]["result"]["provenance"]["k1"] = 2.0
        else:
            events[-1]["output"]["pins"]["notes"]["files"]["notes.txt"] = "0" * 64

    edit_events(run, repin)
    reseal(run)

    assert failure(audit(run)) == ("replay", {"rebuilt_trace"})


def test_the_earliest_boundary_wins_and_the_rest_are_still_reported(run, audit):
    (run / "plan.json").unlink()
    min((run / "evidence").iterdir()).write_text("x")
    report = audit(run)

    assert (report["boundary"], report["files"]) == ("planning", ["plan.json"])
    assert [name for name, passed in report["boundaries"].items() if passed is False] == [
        *("planning", "grounding", "verification", "packaging")
    ]
