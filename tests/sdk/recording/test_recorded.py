import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import papayya
from papayya.core import limits
from papayya.core.grading import grade
from papayya.core.record import output_of
from papayya.sdk.loading import load_agents
from tests.sdk.support import chat, execute, labels, replay, write

calls = []


@pytest.fixture(autouse=True)
def _no_calls_yet():
    calls.clear()


@papayya.llm
def ask(text):
    calls.append(text)
    return f"answer {len(calls)}"


@papayya.step(effect=True)
def save(row):
    calls.append("saved")
    return row


def agent(fn, **options):
    return papayya.agent(fn, name="a", **options)


def test_calls_are_matched_by_label_and_input_and_equal_ones_in_order():
    record = execute(agent(lambda: [ask("a"), ask("b"), ask("a")]))
    again = replay(agent(lambda: [ask(text="b"), ask("a"), ask("a")]), record)
    assert (output_of(again), len(calls)) == (["answer 2", "answer 1", "answer 3"], 3)
    assert all(step["reused"] for step in again["steps"][:-1])


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        (lambda run: ask("b"), "its input changed"),
        (lambda run: [ask("a"), ask("a")], "it is now called more times than were recorded"),
        (lambda run: run.llm_step("new", ask)("a"), "the recorded item has no such step"),
    ],
)
def test_a_changed_call_is_not_made_unless_that_is_allowed(changed, reason):
    record = execute(agent(lambda: ask("a")))
    assert ([miss["reason"] for miss in replay(agent(changed), record)["misses"]], len(calls)) == ([reason], 1)
    assert (grade(replay(agent(changed), record, "recorded_or_live")).ok, len(calls)) == (True, 2)


def test_an_agent_that_swallows_the_miss_does_not_hide_it():
    def stubborn():
        try:
            return ask("b")
        except BaseException:
            return "fallback"

    assert replay(agent(stubborn), execute(agent(lambda: ask("a"))))["misses"][0]["label"] == "ask"


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (threading.Lock, "its recorded answer is lossy; see the whole value (_thread:lock)"),
        (lambda: "x" * (limits.VALUE_BYTES + 1), "its recorded answer is cut"),
    ],
)
def test_an_answer_that_is_not_the_original_is_never_fed_back(make, reason):
    fetching = agent(lambda run: bool(run.step("fetch", make, external=True)()))
    assert replay(fetching, execute(fetching))["misses"][0]["reason"] == reason


def test_what_was_wrong_inside_a_reused_step_is_wrong_still():
    @papayya.step(external=True)
    def marked():
        papayya.mark_degraded("stale")
        return "page"

    cut_off = papayya.llm("cut_off")(lambda: chat("a", "length"))
    nesting = papayya.step("outer", external=True)(lambda: papayya.step("middle")(lambda: cut_off()["id"])())
    for step, reason in ((marked, "user:stale"), (nesting, "llm_stop_reason:length")):
        record = execute(agent(lambda step=step: step()), {})
        again = replay(agent(lambda step=step: step()), record)
        assert (grade(again).reason, labels(again), again.get("misses")) == (reason, labels(record), None)


@pytest.mark.parametrize("answers", ["live", "recorded", "recorded_or_live"])
def test_an_effect_never_runs_under_verify_and_is_never_a_miss(answers):
    record = execute(agent(lambda: save({"summary": ""})["summary"]))
    again = replay(agent(lambda: list(save({"summary": "fixed"}))), record, answers)
    assert (calls, again.get("misses"), output_of(again)) == (["saved"], None, ["summary"])
    assert again["steps"][0]["skipped"]


def test_the_stand_in_for_a_skipped_effect_is_not_graded():
    for original in (lambda: save(""), lambda: 1 / 0):
        assert grade(replay(agent(lambda: save("fixed")), execute(agent(original)))).ok


def test_async_and_generator_effects_are_skipped_too():
    @papayya.step(effect=True)
    async def later():
        calls.append("later")

    @papayya.step(effect=True)
    def rows():
        yield calls.append("rows")

    async def both():
        return [await later(), list(rows())]

    assert (output_of(execute(agent(both), mode="verify")), calls) == ([None, []], [])


def test_a_redrive_runs_effects_unless_told_to_skip_them():
    writer = agent(lambda run: save(run.mode) or "done")
    assert (output_of(execute(writer, mode="redrive", effects="skip")), calls) == ("done", [])
    assert (output_of(execute(writer, mode="redrive")), calls) == ("redrive", ["saved"])


def test_a_thread_with_no_item_neither_writes_nor_calls_the_provider():
    def fan_out():
        with ThreadPoolExecutor(1) as pool:
            return [pool.submit(step, "a").result() for step in (save, ask)]

    again = execute(agent(fan_out), mode="verify", answers="recorded")
    assert (calls, again["misses"][0]["label"]) == ([], "ask")
    assert "PAPAYYA_VERIFYING" not in os.environ


SOURCE = """
    import functools, os
    import prompts
    from dataclasses import dataclass

    BASE_URL = "http://127.0.0.1:1"
    API_KEY = "sk-one"
    SYSTEM = "Be brief."
    TEMPERATURE = 0.2
    SUFFIX = "Thanks."
    CALLS = []
    TOOLS = [{"name": "search"}]

    @dataclass
    class Shape:
        title: str

    settings = Shape("From settings.")

    def build(text):
        return "Summarise: " + text + settings.title

    class Client:
        STYLE = "Plain words."
        def __init__(self, tone):
            self.tone, self.count = tone, len(CALLS)
        @papayya.llm
        def ask(self, text):
            self.count += 1
            return self.tone + self.STYLE + text

    @papayya.llm()
    def ask(text, suffix=SUFFIX):
        CALLS.append((BASE_URL, API_KEY))  # a comment
        return str(["Inline prompt.", SYSTEM, TEMPERATURE, TOOLS, build(text), prompts.RULES, Shape("t"), suffix])

    def parse(reply):
        return reply.upper()

    @papayya.agent
    def agent(run, text):
        captured = "Closure prompt."
        run.llm_step("closure", lambda: captured + text)()
        Client("Warm.").ask(text)
        return parse(ask(text))
"""


def after_edit(folder, old, new):
    """The misses of the agent in SOURCE, edited since it was recorded."""
    (folder / "prompts.py").write_text("RULES = open('rules.txt').read()")
    (folder / "rules.txt").write_text("From a file.")
    original = load_agents(write(folder / "agent.py", SOURCE))["agent"]
    record = [execute(original, "text") for _ in range(2)][-1]
    assert old in SOURCE + "From a file."
    __import__("prompts").RULES = "From a file.".replace(old, new)
    return replay(load_agents(write(folder / "agent.py", SOURCE.replace(old, new)))["agent"], record).get("misses")


@pytest.mark.parametrize(
    "old",
    [
        "Inline prompt",
        "Be brief",
        "0.2",
        "search",
        "Summarise",
        "From a file",
        "Thanks",
        "title",
        "Closure",
        "Warm",
        "From settings",
        "Plain",
    ],
)
def test_a_new_prompt_is_noticed_wherever_it_lives(tmp_path, old):
    assert after_edit(tmp_path, old, f"{old}5")[0]["reason"] == "its code or prompt changed"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("reply.upper()", "reply.lower()"),
        ("# a comment", "# another\n\n"),
        ("import prompts", "import prompts\n\n\n"),
        ("@papayya.llm()", "@papayya.llm(retries=2)"),
        ("127.0.0.1:1", "127.0.0.1:2"),
        ("sk-one", "sk-two"),
    ],
)
def test_an_edit_that_changes_no_call_keeps_the_recording(tmp_path, old, new):
    assert after_edit(tmp_path, old, new) is None


LOADING = """
    import json, logging, time, types
    from pathlib import Path

    class Client:
        def __init__(self):
            self.made = time.time()

    loaded = json.loads(Path("p.json").read_text())
    PROMPTS = {}
    TOOLS = [Client(), logging.getLogger("tools")]
    SEEN: set[float] = set()
    STARTED = time.time()

    @papayya.llm
    def ask():
        SEEN.add(STARTED)
        return str(len([PROMPTS, TOOLS]))

    @papayya.agent
    def agent():
        SEEN.add(time.time())
        return ask()
"""


@pytest.mark.parametrize(
    "expression",
    ['json.loads(Path("p.json").read_text())', 'loaded["all"]', "types.MappingProxyType(loaded)", "[loaded, Client()]"],
)
@pytest.mark.parametrize(
    ("edit", "misses"),
    [({}, 0), ({"summarize_file": "Be long."}, 1), ({"top_p": 1}, 1), ({"api_key": "sk-2", "at": "http://b"}, 0)],
)
def test_data_that_is_loaded_at_import_counts_by_its_value(tmp_path, expression, edit, misses):
    def load(**changes):
        data = {"summarize_file": "Be brief.", "top_p": 0.5, "api_key": "sk-1", "at": "http://a"} | changes
        (tmp_path / "p.json").write_text(json.dumps({"all": data}))
        return load_agents(write(tmp_path / "agent.py", LOADING.format(expression)))["agent"]

    record = execute(load(), {})
    assert len(replay(load(**edit), record).get("misses", [])) == misses


def asking_with(name, value):
    return agent(lambda run: run.llm_step("ask", lambda **named: "answer")(**{name: value}))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("headers", ["key", "b"], ["key", "y"]), ("headers", "a,b", "x,y"), ("secretary_note", "a", "b")],
)
def test_an_argument_that_only_sounds_like_a_credential_tells_calls_apart(name, old, new):
    record = execute(asking_with(name, old))
    assert replay(asking_with(name, new), record)["misses"][0]["reason"] == "its input changed"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "sk-1") for name in ("openai_api_key", "clientSecret", "secret_key", "SECRETKEY", "password2")),
        ("headers", {"X-Own": "sk-1"}),
        ("extra_headers", [(b"X-Api-Key", "sk-1")]),
        ("headers", ["Accept: */*", "Authorization: Bearer sk-1"]),
    ],
)
def test_a_credential_is_not_recorded(name, value):
    assert execute(asking_with(name, value))["steps"][0]["input"] == {name: "[not recorded]"}


class Busy(Exception):
    def __init__(self, *, status_code):
        super().__init__("Slow down.")
        self.status_code = status_code


@papayya.llm
def refuse(text):
    calls.append(text)
    raise Busy(status_code=429)


@papayya.llm
async def refuse_later(text):
    return refuse.__wrapped__(text)


def test_a_call_that_raised_raises_again_so_that_its_handling_can_be_proved():
    def careful(text):
        try:
            return refuse(text)
        except Busy as error:
            return f"{error.status_code} {error}"

    async def careful_later(text):
        waiting = refuse_later(text)
        try:
            return await waiting
        except Busy as error:
            return f"{error.status_code} {error}"

    for broken, fixed in ((refuse, careful), (refuse_later, careful_later)):
        record = execute(agent(lambda text, broken=broken: broken(text)), "a")
        calls.clear()
        again = replay(agent(fixed), record)
        assert (output_of(again), again.get("misses"), calls) == ("429 Slow down.", None, [])
        replay(agent(fixed), record, "recorded_or_live")
        assert calls == ["a"]


def test_an_exception_whose_class_is_gone_is_a_miss():
    asking = agent(lambda text: refuse(text))
    record = execute(asking, "a")
    record["steps"][0]["raised"]["class"] = "elsewhere:Gone"

    assert (
        replay(asking, record)["misses"][0]["reason"] == "the recorded call raised Busy, which cannot be rebuilt here"
    )
