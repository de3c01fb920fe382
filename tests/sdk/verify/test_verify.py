import json
import sys
from xml.etree import ElementTree

import pytest

from papayya.core.errors import Refused
from papayya.sdk.loading import load_agents
from tests.sdk.support import execute, python, save_fixture, write

BUGGY = """
    @papayya.llm
    def ask(text):
        return "Summary: " + text

    @papayya.agent(name="summarizer", version="v1")
    def summarizer(run, text):
        print("working")
        return run.step("parse", parse, expect_fields=["summary"])(ask(text))

    def parse(reply):
        return {"summary": reply[9:] if len(reply) < 15 else ""}
"""
FIXED = BUGGY.replace(' if len(reply) < 15 else ""', "").replace("v1", "v2")


@pytest.fixture
def pulled(tmp_path):
    """Fixtures of two degraded items and a healthy one."""
    agent = load_agents(write(tmp_path / "agent.py", BUGGY))["summarizer"]
    texts = {"bad-1": "a long text", "bad-2": "another long text", "good": "short"}
    records = [execute(agent, text, item_id=name) for name, text in texts.items()]
    return [save_fixture(tmp_path / "fixtures", record, cost="0.002") for record in records]


@pytest.fixture
def verify(pulled, offline_cli, tmp_path):
    def run(source, *options):
        write(tmp_path / "agent.py", source)
        return offline_cli("verify", "--fixtures", "fixtures", *options)

    return run


def verdicts(result):
    return [row["verdict"] for row in result.json["results"]]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_it_fails_on_the_bug_and_passes_on_the_fix(verify):
    failing = verify(BUGGY, "--json")
    assert (failing.code, verdicts(failing)) == (1, ["still_not_ok", "still_not_ok", "still_ok"])
    assert failing.json["results"][0]["reason"] == "conservation:field:summary"
    passing = verify(FIXED, "--json")
    assert (passing.code, passing.json["ok"], passing.json["answered"], passing.json["counts"]["fixed"]) == (
        0,
        True,
        3,
        2,
    )


def test_a_fix_that_breaks_a_healthy_item_fails(verify):
    result = verify(BUGGY.replace("< 15", "> 15"))
    assert (result.code, "NEWLY BROKEN  good" in result.out) == (1, True)


def test_a_new_version_and_new_steps_are_reported_and_do_not_gate(verify):
    result = verify(FIXED.replace('"parse"', '"read"'))
    assert result.code == 0
    assert "3 fixtures: recorded on version v1, verified on v2" in result.out
    assert "now runs read; no longer runs parse" in result.out


def test_an_item_that_was_ok_is_judged_by_the_symptom_that_selected_it(verify, pulled):
    document = json.loads(pulled[2].read_text())
    symptom = {"signs": [{"label": "parse", "condition": "below_size_floor:6"}]}
    edit(pulled[2], papayya=document["papayya"] | {"symptom": symptom})
    assert verdicts(verify(FIXED, "--json"))[2] == "still_not_ok"
    assert verdicts(verify(FIXED.replace("[9:]", ""), "--json"))[2] == "fixed"


@pytest.mark.parametrize(
    ("changes", "verdict", "said"),
    [
        ({"input_source": "none"}, "skipped_no_input", "no input"),
        ({"agent": "sumarizer"}, "unresolved_agent", 'Did you mean "summarizer"'),
        ({"input": {"$papayya": "dataclass", "class": "gone:Doc", "value": {}}}, "unrunnable_input", "Doc"),
    ],
)
def test_an_unanswered_fixture_fails_only_when_strict_or_when_none_was_answered(verify, pulled, changes, verdict, said):
    edit(pulled[0], **changes)
    result = verify(FIXED, "--json")
    assert (result.code, verdicts(result)[0], said in result.json["results"][0]["reason"]) == (0, verdict, True)
    assert verify(FIXED, "--strict").code == 1
    for path in pulled:
        edit(path, **changes)
    nothing = verify(FIXED, "--junit", "report.xml")
    assert (nothing.code, "nothing was proved" in nothing.out) == (1, True)
    assert ElementTree.parse("report.xml").find("testsuite").get("failures") == "1"


@pytest.mark.parametrize("loss", ["cut", "lossy", "redacted"])
def test_an_input_that_is_not_the_original_is_never_run(verify, tmp_path, loss):
    record = execute(load_agents(tmp_path / "agent.py")["summarizer"], "text", item_id="a")
    save_fixture(tmp_path / "fixtures", record | {"input_loss": loss})
    row = verify(FIXED, "--json").json["results"][0]
    assert (row["verdict"], loss in row["reason"]) == ("unrunnable_input", True)


@pytest.mark.parametrize("content", [b"", b'{"papayya_fixture_version": 2', b"[]", b"\xff\x00\xfe", b'{"a": 1}'])
def test_an_unreadable_fixture_is_named_and_fails(verify, tmp_path, content):
    (tmp_path / "fixtures" / "broken.json").write_bytes(content)
    result = verify(FIXED)
    assert (result.code, "broken.json is unreadable" in result.out, "2 fixed" in result.out) == (1, True, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_fixture_saved_by_an_editor_reads_the_same(verify, pulled, encoding):
    pulled[0].write_bytes(pulled[0].read_text().replace("\n", "\r\n").encode(encoding))
    assert verify(FIXED, "--strict").code == 0


def test_a_fixture_of_the_published_client_is_verified(offline_cli, shared_data, tmp_path):
    write(tmp_path / "agent.py", FIXED.replace("run, text):", "run, url):\n        text = url"))
    result = offline_cli("verify", "--fixtures", shared_data / "published-client" / "fixture-v2.json")
    assert (result.code, "1 fixed" in result.out, "reconstruction" in result.out) == (0, True, True)


def test_misuse_is_refused(verify, offline_cli, tmp_path):
    (tmp_path / "empty").mkdir()
    for options in (["--fixtures", "empty"], ["--fixtures", "gone"], ["--live-on-miss"], ["--junit", "empty"]):
        assert offline_cli("verify", *options).code == 2


def test_it_says_what_the_provider_calls_cost_before_it_starts(verify):
    said = verify(FIXED).err
    assert said.index("3 provider calls, which cost an estimated $0.0060") < said.index("working")


def test_a_new_prompt_has_no_verdict_unless_it_may_be_called_live(verify):
    changed = FIXED.replace("Summary: ", "Abstract:")
    result = verify(changed, "--recorded", "--json")
    assert (result.code, verdicts(result)) == (1, ["no_verdict"] * 3)
    assert result.json["results"][0]["reason"] == 'the "ask" step has no recording: its code or prompt changed'
    live = verify(changed, "--recorded", "--live-on-miss")
    assert (live.code, '"ask" was called live' in live.out) == (0, True)


def test_one_miss_fails_the_run_though_the_others_pass(verify):
    result = verify(FIXED.replace("ask(text))", "ask(text.replace('short', 'brief')))"), "--recorded", "--json")
    assert (result.code, verdicts(result)) == (1, ["fixed", "fixed", "no_verdict"])


@pytest.mark.parametrize(
    ("body", "unchanged", "changed"),
    [("{'summary': ''}", "still_not_ok", "no_verdict"), ("1 / 0", "no_verdict", "no_verdict")],
)
def test_leaving_out_the_effect_that_went_wrong_is_not_a_fix(offline_cli, tmp_path, body, unchanged, changed):
    source = f"""
        @papayya.agent
        def writer(run, text):
            run.step("save", lambda text: {body}, effect=True, expect_fields=["summary"])(text)
            return "done"
    """
    save_fixture(tmp_path / "fixtures", execute(load_agents(write(tmp_path / "agent.py", source))["writer"], "a"))
    assert verdicts(offline_cli("verify", "--json")) == [unchanged]
    write(tmp_path / "agent.py", source.replace("])(text)", "])(text + '!')"))
    assert verdicts(offline_cli("verify", "--json")) == [changed]


def test_jobs_run_side_by_side(verify):
    together = "\n    import threading\n    all_three = threading.Barrier(3)\n"
    result = verify(together + FIXED.replace('print("working")', "all_three.wait(60)"), "--jobs", 3, "--json")
    assert verdicts(result) == ["fixed", "fixed", "still_ok"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_an_agent_that_hangs_fails_its_fixture(verify, jobs):
    hanging = FIXED.replace('version="v2"', "max_duration_seconds=0.05").replace('print("working")', "gate.wait(60)")
    result = verify("\n    import threading\n    gate = threading.Event()\n" + hanging, "--jobs", jobs, "--json")
    sys.modules["agent"].gate.set()
    assert [row["reason"] for row in result.json["results"]] == ["error:TimeoutError"] * 3


def test_junit_has_a_case_for_each_fixture_whatever_its_text(verify):
    verify(
        FIXED.replace('print("working")', 'assert "long" in text, "<\\0\\ud83d\\uffff&"'), "--junit", "out/report.xml"
    )
    suite = ElementTree.parse("out/report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("3", "1")
    assert "AssertionError: <" in suite.find("testcase/failure").text


def test_it_sends_nothing_writes_nothing_loads_no_django_and_cannot_be_cut_short(pulled, wire, tmp_path):
    (tmp_path / "helper.py").write_text("")
    noisy = """
    import atexit, helper, os, sys
    atexit.register(lambda: print(sorted({"django", "celery", "httpx"} & set(sys.modules)), file=sys.stderr))
    other = papayya.agent(len, name="other")
    other("at import")
    def misbehave(text):
        os.write(1, b"not JSON")
        other.run(text), papayya.signal(text, agent="other")
        text == "short" and os._exit(0)
    """
    write(tmp_path / "agent.py", noisy + FIXED.replace('print("working")', "misbehave(text)"))
    before = sorted(tmp_path.rglob("*"))
    result = python("-m", "papayya", "verify", "--json")
    assert (result.code, verdicts(result)) == (1, ["fixed", "fixed", "newly_broken"])
    assert (wire.requests, sorted(tmp_path.rglob("*")), result.err[-3:]) == ([], before, "[]\n")


def test_the_pytest_plugin_makes_a_test_of_each_fixture(pulled, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytest_run = ["-m", "pytest", "-p", "papayya.sdk.pytest_plugin", "-q"]
    failing = python(*pytest_run, "--papayya-fixtures", "fixtures")
    assert (failing.code, "2 failed, 1 passed" in failing.out) == (1, True)
    assert 'input    "a long text"\nbefore   degraded, {"summary": ""}' in failing.out
    write(tmp_path / "agent.py", FIXED)
    (tmp_path / "tests").mkdir()
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\ntestpaths = tests\npapayya_fixtures = fixtures\npapayya_recorded = true"
    )
    assert "3 passed" in python(*pytest_run).out


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import not_installed_here", 'imports "not_installed_here", which is not installed'),
        ("raise KeyError('SETTING')", r"KeyError: 'SETTING' \(agent.py, line 2\)"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("", "declares no agent"),
        ("a, b = papayya.agent(len), papayya.agent(len)", 'two agents named "len"'),
    ],
)
def test_an_agent_file_that_cannot_be_loaded_says_why(tmp_path, source, said):
    with pytest.raises(Refused, match=said):
        load_agents(write(tmp_path / "agent.py", source))


@pytest.mark.parametrize("target", ["shop/agent.py", "shop.agent"])
def test_an_agent_in_a_package_is_loaded_by_file_or_by_name(tmp_path, target):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "__init__.py").write_text("NAME = 'orders'")
    write(tmp_path / "shop" / "agent.py", "from . import NAME\nagent = papayya.agent(len, name=NAME)")
    assert list(load_agents(target)) == ["orders"]
