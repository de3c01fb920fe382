import shutil
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from papayya.core import jsontext
from papayya.core.sealing import canonical
from papayya.evidence.format.exact import kept, restored
from tests.evidence.forging import edit_events, files_of, first, reseal, reseal_hashes
from tests.evidence.own_runs import KEEPER, record_of, seal, write_agent


@pytest.fixture
def replayed(offline_cli, ours, tmp_path):
    """Replay `ours` with its agent changed."""

    def run(old, new, *flags):
        assert old in KEEPER
        agent = write_agent(tmp_path / "code", KEEPER.replace(old, new))
        result = offline_cli("replay", ours, "--agent-module", agent, *flags, "--json")
        assert not (tmp_path / "code/calls.log").exists()
        return result

    return run


def test_a_healthy_run_replays_to_its_fingerprint_and_is_not_written_to(run, code, offline_cli):
    before = files_of(run)
    result = offline_cli("replay", run, *code, "--strict", "--json")

    assert (result.code, result.json["diff"]["identical"], files_of(run)) == (0, True, before)
    assert set(result.json["fingerprints"].values()) == {(run / "fingerprint.txt").read_text().strip()}


def test_it_says_that_another_producers_claim_is_taken_from_the_record(theirs, offline_cli):
    assert "claim is taken from the record" in offline_cli("replay", theirs).out


@pytest.mark.parametrize("resealed", [False, True])
def test_a_missing_or_changed_artifact_makes_it_non_replayable(run, code, offline_cli, resealed):
    files = files_of(run)
    pinned = [name for name in files if name.startswith("provenance/") and "chunks" not in name]
    needed = ["spec.json", "plan.json", "run_meta.json", "trace.jsonl"]
    for name, content in [*((name, None) for name in needed + pinned), *((name, b"{}") for name in pinned)]:
        (run / name).write_bytes(content) if content else (run / name).unlink()
        if resealed:
            reseal_hashes(run)
        result = offline_cli("replay", run, *code, "--json")

        assert (result.code, result.json["error"]["artifacts"]) == (2, [name])
        assert f"non-replayable: {name}" in result.err
        for each, original in files.items():
            (run / each).write_bytes(original)


def test_a_missing_result_makes_it_non_replayable(run, code, offline_cli):
    edit_events(run, lambda events: events.remove(first(events, "result")))
    reseal(run)
    result = offline_cli("replay", run, *code)

    assert (result.code, "non-replayable: trace.jsonl has no result" in result.err) == (2, True)


def test_the_same_text_by_another_path_fails_only_under_strict(theirs, offline_cli):
    edit_events(theirs, lambda events: events.insert(4, events.pop(5)))
    reseal(theirs)
    lenient, strict = offline_cli("replay", theirs), offline_cli("replay", theirs, "--strict", "--json")

    assert (lenient.code, strict.code, "the path changed" in lenient.out) == (0, 1, True)
    assert [each["change"] for each in strict.json["diff"]["event_order"]] == ["moved"]
    assert (strict.json["diff"]["first_mismatch_idx"], strict.json["diff"]["same_final_answer"]) == (4, True)


def test_a_trace_that_stops_short_is_a_diff(theirs, offline_cli):
    edit_events(theirs, lambda events: [events.pop(), events.pop()])
    reseal(theirs)
    result = offline_cli("replay", theirs, "--json")

    assert (result.code, [each["change"] for each in result.json["diff"]["event_order"]]) == (1, ["added"] * 2)


def test_a_claim_that_the_recorded_results_do_not_bear_out(theirs, offline_cli):
    edit_events(theirs, lambda events: first(events, "result")["result"]["result"]["evidences"][0].update(text="No."))
    reseal(theirs)
    result = offline_cli("replay", theirs, "--json")

    assert (result.code, "hold no such text" in result.json["problems"][0]) == (1, True)
    assert [each["path"] for each in result.json["diff"]["tool_results"]] == ["evidence.sha256"]


def test_our_run_needs_its_code_named_and_theirs_takes_none(ours, theirs, originals, offline_cli):
    assert "--agent-module" in offline_cli("replay", ours).err
    assert offline_cli("replay", theirs, "--agent-module", originals / "code/agent.py").code == 2


@pytest.mark.parametrize("module", ["ours/replay/agent.py", "ours.replay.agent", "linked.py"])
def test_nothing_in_a_run_is_executed(ours, offline_cli, tmp_path, module):
    write_agent(ours / "replay", f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "linked.py").symlink_to(ours / "replay/agent.py")
    result = offline_cli("replay", ours, "--agent-module", module, "--json")

    assert (result.json["error"]["code"], (tmp_path / "ran").exists()) == ("code_in_run", False)


@pytest.mark.parametrize("version", ['"v2"', "None"])
def test_another_version_needs_a_flag(replayed, version):
    refused, allowed = replayed('"v1"', version), replayed('"v1"', version, "--allow-version-change", "--strict")

    assert (refused.code, refused.json["error"]["code"]) == (2, "version_changed")
    assert (allowed.code, allowed.json["agent_versions"]["recorded"]) == (0, "v1")


def test_code_without_the_agent_is_refused(replayed):
    assert 'Did you mean "keepers"' in replayed('name="keeper"', 'name="keepers"').err


def test_the_agent_reads_a_copy_of_the_sealed_pin(replayed, ours):
    before = files_of(ours)
    result = replayed("    first, second", '    notes.write_text("scribbled")\n    first, second', "--strict")
    moved = replayed('"notes.txt"', '"long-gone.txt"', "--strict")

    assert (result.code, moved.code, files_of(ours)) == (0, 0, before)


def test_another_claim_with_the_same_text_fails_under_strict(replayed):
    lenient, strict = (replayed("(first, 0, 7)", "(first, 0, 12)", *flags) for flags in ([], ["--strict"]))
    change = {"event": "claim_emitted", "step": "output", "path": "claim.supports[0].span[1]", "before": 7, "after": 12}

    assert (lenient.code, strict.code) == (0, 1)
    assert change in strict.json["diff"]["claims"]


def test_an_added_step_is_a_change_of_event_order(replayed):
    result = replayed("    first, second", '    run.step("tidy", str.strip)(" x ")\n    first, second', "--strict")

    assert {(each["step"], each["change"]) for each in result.json["diff"]["event_order"]} == {("tidy", "added")}


def test_another_final_answer_fails(replayed):
    result = replayed('run.claim(reply["text"],', 'run.claim(reply["text"].upper(),')

    assert (result.code, result.json["diff"]["same_final_answer"]) == (1, False)


def test_a_call_with_no_recording_is_not_made(replayed):
    result = replayed("ask)(question,", "ask)(question.upper(),")

    assert (result.code, result.json["problems"]) == (1, ['The "ask" step has no recording: its input changed.'])


AGENTS = {
    "values that canonical JSON would change": """
        @papayya.step(external=True)
        def fetch():
            return {"z": -0.0, "a": [{"y": 2**70, "$order": "\\ud83d\\x00"}, math.nan, (1, 1.0), b"\\xff"], "m": 1e22}

        def main(run, question):
            return run.llm_step("ask", lambda prompt: prompt.upper())(ascii(fetch()))
        """,
    "steps that run at once, and end in another order": """
        @papayya.llm
        async def ask(n):
            await asyncio.sleep(0.01)
            await asyncio.sleep(0.02 * (3 - n))
            return f"answer {n}"

        @papayya.step
        async def branch(n):
            return (await ask(n)).upper()

        async def main(run, question):
            return await asyncio.gather(*map(branch, range(3)))
        """,
    "a model call that was retried": """
        import itertools
        attempts = itertools.count()

        @papayya.llm
        def ask(question):
            if next(attempts) == 0:
                raise TimeoutError("slow")
            return "fine"

        def main(run, question):
            try:
                return ask(question)
            except TimeoutError:
                return ask(question)
        """,
    "evidence and steps inside a recorded call": """
        @papayya.llm
        def complete(prompt):
            usage = {"prompt_tokens": 5, "completion_tokens": 2}
            choice = {"message": {"content": "yes"}, "finish_reason": "stop"}
            return {"object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}

        @papayya.step
        def prepare(prompt):
            return complete(prompt)

        def research(run, question):
            run.pin("folder", pathlib.Path(__file__).parent / "index")
            run.claim("See [evidence:x:0-1:" + "0" * 64 + "]", run.evidence("blob://1", b"\\x00\\xff"))
            return prepare(question)

        def main(run, question):
            return run.llm_step("research", research)(run, question)["model"]
        """,
    "a stream and an effect": """
        @papayya.llm
        def words(question):
            yield from question.split()

        @papayya.step(effect=True)
        def post(text):
            with open("posted", "x") as file:
                return file.write(text)

        def main(run, question):
            return post("-".join(words(question)))
        """,
    "a degraded answer": "def main(run, question):\n    return run.step('cut', lambda text: text[:0])(question)",
    "no steps at all": "def main(run, question):\n    return {'b': 1, 'a': question}",
}


def agent_file(folder, body):
    source = f"import asyncio, math, pathlib\nimport papayya\n{textwrap.dedent(body)}\nmain = papayya.agent(main)\n"
    (folder / "index/deep").mkdir(parents=True)
    (folder / "index/deep/é.bin").write_bytes(b"\x01")
    return write_agent(folder, source)


@pytest.mark.parametrize("body", AGENTS.values(), ids=AGENTS)
def test_real_agents_seal_audit_and_replay_to_the_same_fingerprint(offline_cli, audit, tmp_path, body):
    agent = agent_file(tmp_path / "code", body)
    run = seal(record_of(agent), tmp_path / "run")
    shutil.rmtree(tmp_path / "code/index")
    result = offline_cli("replay", run, "--agent-module", agent, "--strict")

    assert audit(run)["findings"] == []
    assert result.code == 0, result.out + result.err


def test_steps_that_ran_in_turn_are_held_to_their_order(offline_cli, tmp_path):
    body = "def main(run, question):\n    return sorted(run.llm_step(name, str.upper)(name) for name in {!r})"
    run = seal(record_of(agent_file(tmp_path / "one", body.format("ab"))), tmp_path / "run")
    swapped = agent_file(tmp_path / "other", body.format("ba"))
    result = offline_cli("replay", run, "--agent-module", swapped, "--strict", "--json")

    assert (result.code, {each["change"] for each in result.json["diff"]["event_order"]}) == (1, {"moved"})


def test_a_long_answer_is_shown_where_it_differs(offline_cli, tmp_path):
    body = "def main(run, question):\n    return 'word ' * 300 + {!r}"
    run = seal(record_of(agent_file(tmp_path / "one", body.format("yes"))), tmp_path / "run")
    shown = offline_cli("replay", run, "--agent-module", agent_file(tmp_path / "other", body.format("no"))).out

    assert ('word yes" -> "…' in shown, 'word no"' in shown) == (True, True)


def test_raising_is_not_the_same_answer_as_returning_nothing(offline_cli, tmp_path):
    run = seal(record_of(agent_file(tmp_path / "one", "def main(run, question):\n    pass")), tmp_path / "run")
    raising = agent_file(tmp_path / "other", "def main(run, question):\n    raise KeyError")

    assert offline_cli("replay", run, "--agent-module", raising).code == 1


def test_an_item_that_raised_fails_at_execution_and_replays_to_the_same_failure(offline_cli, audit, tmp_path):
    agent = agent_file(tmp_path / "code", "def main(run, question):\n    return run.step('parse', int)(question)")
    run = seal(record_of(agent), tmp_path / "run")

    assert (audit(run)["boundary"], audit(run)["findings"][0]["check"]) == ("execution", "tool_success")
    assert offline_cli("replay", run, "--agent-module", agent, "--strict").code == 0


def test_an_input_that_is_not_the_original_is_not_run(offline_cli, tmp_path):
    agent = write_agent(tmp_path / "code")
    run = seal(record_of(agent) | {"input_loss": "redacted"}, tmp_path / "run")

    assert "non-replayable: spec.json holds an input that is redacted" in (
        offline_cli("replay", run, "--agent-module", agent).err
    )


def test_a_private_input_stays_out_of_the_run_and_is_loaded_for_the_replay(offline_cli, tmp_path):
    source = """
        import papayya

        @papayya.agent(load_input={41: "a private note"}.get)
        def measure(run, note):
            return run.llm_step("count", len)(note)
        """
    agent = write_agent(tmp_path / "code", source)
    run = seal(record_of(agent, input_ref=41), tmp_path / "run")

    assert b"private note" not in b"".join(files_of(run).values())
    assert offline_cli("replay", run, "--agent-module", agent, "--strict", "--json").json["fingerprints_match"]


KEYS = st.sampled_from(["a", "b", "$order", "values", "é", "\U0001f600", "\uff5e"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.just(-0.0)


@given(st.recursive(LEAVES | KEYS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12))
def test_any_value_comes_back_exactly_through_canonical_json(value):
    assert jsontext.dumps(restored(jsontext.loads(canonical(kept(value))))) == jsontext.dumps(value)
