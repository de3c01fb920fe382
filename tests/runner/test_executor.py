import os
import signal
import subprocess
import sys
import time
import venv

import pytest

from papayya.core.record import error_of, output_of
from papayya.core.validation import clean_record
from papayya.sdk.executor import executor as executor_module
from papayya.sdk.executor.executor import Executor
from papayya.sdk.executor.process import Launch
from tests.runner.agents import alive, work, write_agent
from tests.server import wait_for


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*, source=None, launch=None, **options):
        file = write_agent(tmp_path, **options)
        if source:
            file.write_text(source)
        started.append(Executor(Launch(str(file), "obedient", cwd=tmp_path, **launch or {})))
        return started[-1]

    yield start
    for executor in started:
        executor.close()


def run(executor, *codes):
    works = [work(code) for code in codes]
    executor.submit(works)
    records, deadline = [], time.monotonic() + 60
    while len(records) < len(works):
        assert time.monotonic() < deadline
        records += executor.poll(0.05).records
    by_id = {record["id"]: clean_record(record) for record in records}
    assert len(by_id) == len(records)
    assert executor.unfinished == 0
    return [by_id[one["id"]] for one in works]


def test_the_child_stays_warm_and_prints_do_no_harm(start):
    printed = []
    executor = start(launch={"on_output": printed.append})
    noisy = """print('["finished", 1]'); os.write(1, b'\\xff' * 200_000); out = [os.getpid(), sys.stdin.read()]"""
    (first,), (second,) = run(executor, noisy), run(executor, noisy)
    assert output_of(first) == output_of(second)
    assert output_of(first)[0] != os.getpid()
    assert wait_for(lambda: printed)[0] == '["finished", 1]'


def test_a_large_input_and_awkward_text_cross_the_pipes_whole(start):
    (record,) = run(start(), "out = ['\\x00\\ud83d\\n', 2**64 + 1, 'x' * 3_000_000] #" + "y" * 3_000_000)
    assert output_of(record) == ["\x00\ud83d\n", 2**64 + 1, "x" * 3_000_000]


def test_concurrency_is_reached_and_never_passed(start):
    wait = "while len(active) < 4 and not os.path.exists('full'): time.sleep(0.01)\n"
    records = run(start(concurrency=4), *[wait + "out = len(active); open('full', 'w'); time.sleep(0.02)"] * 12)
    assert max(map(output_of, records)) == 4


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("raise KeyError('total')", "KeyError", "total"),
        ("sys.exit(3)", "SystemExit", "3"),
        ("os._exit(7)", "ProcessDied", "exited with status 7"),
        ("ctypes.string_at(0)", "ProcessDied", "Segmentation fault"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "ProcessDied", "out of memory"),
    ],
)
def test_a_bad_item_fails_alone(start, code, kind, words):
    slow = "time.sleep(0.1)"
    *good, bad, later = run(start(concurrency=3), slow, slow, code, "pass")
    assert [output_of(record) for record in (*good, later)] == ["done"] * 3
    assert error_of(bad)["type"] == kind
    assert words in error_of(bad)["message"]
    assert bad["input"] == code


def test_an_item_that_crashes_on_its_own_is_not_run_again(start, tmp_path):
    (record,) = run(start(), "open('tries', 'a', 1).write('once\\n'); print('last words'); os._exit(1)")
    assert (tmp_path / "tries").read_text() == "once\n"
    assert "last words" in error_of(record)["traceback"]


def test_an_item_survives_its_child_being_killed_once(start):
    code = "if not os.path.exists('hit'): open('hit', 'w'); os.kill(os.getpid(), signal.SIGKILL)"
    assert output_of(run(start(), code)[0]) == "done"


def test_a_timeout_keeps_the_finished_steps_and_the_child_is_replaced(start):
    hang = "run.step('fetch', os.getpid)(); time.sleep(60)"
    late, after = run(start(limit=1), hang, "out = os.getpid()")
    assert [step["label"] for step in late["steps"]] == ["fetch", "output"]
    assert (error_of(late)["type"], error_of(late)["category"]) == ("TimeoutError", "timeout")
    assert "in obedient" in error_of(late)["traceback"]
    old_child = late["steps"][0]["output"]
    assert output_of(after) not in (old_child, None)
    assert not alive(old_child)


def test_a_child_that_cannot_report_its_timeout_is_killed(start, monkeypatch):
    monkeypatch.setattr(executor_module, "GRACE_SECONDS", 0.2)
    stuck, after = run(start(limit=1), "ctypes.PyDLL(None).sleep(60)", "pass")
    assert error_of(stuck)["type"] == "TimeoutError"
    assert output_of(after) == "done"


@pytest.mark.parametrize("ending", ["os._exit(1)", "time.sleep(60)"])
def test_a_crash_or_a_timeout_records_nothing_that_the_agent_redacts(start, ending):
    executor = start(limit=0.5, redact="lambda v: v.replace('4111', '****') if type(v) is str else v")
    (record,) = run(executor, f"print('card 4111'); {ending}")
    assert (record["input"], record["input_loss"]) == (f"print('card ****'); {ending}", "redacted")
    assert "card 4111" not in str(record)


def test_a_missing_import_is_named_on_every_item(start):
    for record in run(start(source="import left_pad_for_python"), "pass", "pass"):
        assert error_of(record)["type"] == "ModuleNotFoundError"
        assert "left_pad_for_python" in error_of(record)["message"]


def test_an_agent_that_dies_while_loading_fails_its_items_rather_than_looping(start):
    (record,) = run(start(source="import os; os._exit(9)"), "pass")
    assert "status 9 while it imported the agent" in error_of(record)["message"]


def test_an_import_that_hangs_is_given_up(start, monkeypatch):
    monkeypatch.setattr(executor_module, "LOAD_SECONDS", 0.3)
    (record,) = run(start(source="import time; time.sleep(60)"), "pass")
    assert "Importing the agent took over" in error_of(record)["message"]


def test_a_missing_interpreter_is_named(start, tmp_path):
    (record,) = run(start(launch={"python": str(tmp_path / "python9")}), "pass")
    assert "python9" in error_of(record)["message"]


def test_a_bare_interpreter_gets_the_sdk_and_nothing_else_of_the_server(start, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    executor = start(launch={"python": str(tmp_path / "bare/bin/python"), "env": {}})
    names = ["papayya", "django", "signals", "recovery", "replay", "executor"]
    (record,) = run(executor, f"from importlib.util import find_spec; out = [n for n in {names} if find_spec(n)]")
    assert output_of(record) == ["papayya"]


def test_recall_returns_only_what_has_not_started(start, tmp_path):
    executor = start()
    first, second = work("open('began', 'w'); time.sleep(60)"), work("pass")
    executor.submit([first, second])
    wait_for(lambda: executor.poll(0.02) and (tmp_path / "began").exists())
    executor.recall()
    assert wait_for(lambda: executor.poll(0.02).returned) == [second["id"]]
    assert executor.unfinished == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child that is stuck in C code")
def test_the_child_and_what_it_started_die_with_the_parent(tmp_path):
    code = (
        "helper = subprocess.Popen(['sleep', '60']); open('p', 'w', 1).write(f'{os.getpid()} {helper.pid}\\n');"
        "os.rename('p', 'pids'); ctypes.PyDLL(None).sleep(60)"
    )
    script = (
        "from papayya.sdk.executor.executor import Executor, Launch\n"
        f"executor = Executor(Launch({str(write_agent(tmp_path))!r}, 'obedient', cwd={str(tmp_path)!r}))\n"
        f"executor.submit([{work(code)!r}])\n"
        "while True: executor.poll(1)"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        try:
            wait_for((tmp_path / "pids").exists)
        finally:
            parent.send_signal(signal.SIGKILL)
    pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    wait_for(lambda: not any(map(alive, pids)), timeout=20)
