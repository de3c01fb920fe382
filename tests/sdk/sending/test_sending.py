import json
import re
import socket
import threading
from datetime import UTC, datetime, timedelta

import pytest

import papayya
from papayya.core import limits
from papayya.core.errors import Refused
from papayya.sdk import config
from papayya.sdk.sending import outbox, sender
from papayya.sdk.sending.spool import Spool
from tests.conversations import conversation
from tests.sdk.support import python, write

echo = papayya.agent(lambda value: value, name="echo")
APP = """
    import multiprocessing, os, sys
    papayya.agent, papayya.signal
    sys.modules["papayya.sdk.sending.sender"].EXIT_SECONDS = float(os.environ.get("PATIENCE", 60))

    @papayya.agent
    def echo(value):
        return value

    def work(name):
        echo(name)
        papayya.signal(name, agent="echo")
"""


def inputs(wire):
    return sorted(item["input"] for item in wire.items)


def test_items_go_in_batches_within_the_limit(wire, sent):
    for n in range(2_100):
        echo(n)
    assert [item["input"] for item in sent()] == list(range(2_100))
    assert 3 <= len(wire.requests) < 500
    assert wire.requests[0][1]["X-Api-Key"] == "cpk_test"


@pytest.mark.parametrize("fault", [302, 401, 403, 404, 429, 500, 503, "hang", "down"])
def test_what_the_server_does_not_take_is_spooled_and_arrives_later_once(wire, fault, offline_cli, monkeypatch):
    with socket.socket() as unheard, monkeypatch.context() as outage:
        unheard.bind(("127.0.0.1", 0))
        wire.fault = fault
        if fault == "down":
            outage.setenv("PAPAYYA_BASE_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        outage.setattr(outbox, "_IDLE_SECONDS", 3_600)
        assert [echo(n) for n in range(3)] == [0, 1, 2]
        judged = papayya.signal("1", agent="echo")
        assert not papayya.flush(0.3)
        assert judged.result(60) is None
        held = offline_cli("spool", "status", "--json").json
        assert (held["items"], held["signals"]) == (3, 1)
        if fault != "hang":
            assert offline_cli("spool", "flush").code == 1
    wire.fault = None
    wire.released.set()
    assert offline_cli("spool", "flush").code == 0
    assert (inputs(wire), len(wire.signals), Spool().entries()) == ([0, 1, 2], 1, [])
    assert {path for path, _, _ in wire.requests} == {"/api/v1/ingest/", "/api/v1/signals/"}


def test_a_running_process_sends_its_spool_once_the_server_is_back(wire, sent):
    wire.fault = 503
    echo(1)
    assert not papayya.flush(60)
    wire.fault = None
    echo(2)
    assert sorted(item["input"] for item in sent()) == [1, 2]


def test_what_another_key_left_waits_until_it_is_asked_for(wire, sent, offline_cli):
    theirs = Spool(config.Connection(wire.url, "cpk_other")).put("items", ['{"input": "theirs"}'])
    Spool(config.connection()).put("items", ['{"input": "ours"}'])
    Spool().put("items", ['{"input": "untagged"}'])
    echo("new")

    assert sorted(item["input"] for item in sent()) == ["new", "ours", "untagged"]
    assert "cpk_other" not in theirs.path.name
    for command in ("status", "flush"):
        assert "1 item and 0 signals were recorded with another API key" in offline_cli("spool", command).out
        assert offline_cli("spool", command, "--json").json["other_keys"]["items"] == 1
    assert offline_cli("spool", "flush").code == 1
    assert offline_cli("spool", "flush", "--any-key", "--json").json["sent"]["items"] == 1
    assert (wire.items[-1]["input"], Spool().entries()) == ("theirs", [])


def test_an_application_does_not_send_the_records_of_another_in_the_same_folder(wire, tmp_path, monkeypatch):
    wire.fault = 503
    python(write(tmp_path / "app.py", APP + "\n    work('first')"))
    wire.fault = None
    monkeypatch.setenv("PAPAYYA_API_KEY", "cpk_other")

    assert python(write(tmp_path / "app.py", APP + "\n    work('second')")) == (0, "", "")
    assert inputs(wire) == [signal["item_id"] for signal in wire.signals] == ["second"]


def test_memory_stays_bounded_while_the_server_hangs(wire, monkeypatch):
    monkeypatch.setattr(outbox, "QUEUE_BYTES", 50_000)
    wire.fault = "hang"
    for _ in range(200):
        echo("x" * 1_000)
        assert sum(map(len, sender._outboxes[config.connection()].items._queue)) <= 50_000
    papayya.flush(0)
    assert sum(entry.messages for entry in Spool().entries()) == 200


def test_one_item_that_spoils_a_batch_costs_no_other(wire, sent, capsys):
    wire.fault = lambda body: 413 if any(item["input"] == 5 for item in body["items"]) else None
    for n in range(8):
        echo(n)
    assert ([item["input"] for item in sent()], wire.lost) == ([0, 1, 2, 3, 4, 6, 7], 1)
    assert "The server refused an item" in capsys.readouterr().err


def test_a_batch_that_crashes_the_server_is_kept_and_holds_up_no_other(wire, offline_cli):
    wire.fault = lambda body: 500 if body["items"][0]["input"] == "poison" else None
    Spool().put("items", ['{"input": "poison"}'] * limits.BATCH_ITEMS)
    Spool().put("items", ['{"input": "sound"}'])
    flushed = offline_cli("spool", "flush", "--json")
    assert (flushed.code, inputs(wire), flushed.json["remaining"]["items"]) == (1, ["sound"], limits.BATCH_ITEMS)


def test_a_value_is_whole_below_the_limit_and_cut_past_it(sent):
    echo("x" * 5_000_000)
    echo("x" * limits.VALUE_BYTES)
    whole, cut = sent()
    assert len(whole["input"]) == len(whole["steps"][0]["output"]) == 5_000_000
    assert (cut["input_loss"], cut["input"]["size"], len(cut["input"]["sha256"])) == ("cut", limits.VALUE_BYTES + 2, 64)


def test_what_is_recorded_just_before_exit_is_delivered(wire, tmp_path):
    late = "\n    work('now')\n    import atexit\n    atexit.register(work, 'in a handler')"
    early = "\n    import atexit\n    atexit.register(lambda: work('after ours'))"
    assert python(write(tmp_path / "app.py", early + APP + late)) == (0, "", "")
    assert inputs(wire) == sorted(signal["item_id"] for signal in wire.signals) == ["after ours", "in a handler", "now"]


def test_exit_does_not_wait_for_a_server_that_never_answers(wire, tmp_path, monkeypatch):
    wire.fault = "hang"
    monkeypatch.setenv("PATIENCE", "0.3")
    done = python(write(tmp_path / "app.py", APP + "\n    work('a')"))
    assert (done.code, "holds 2 records not yet sent" in done.err) == (0, True)
    wire.fault = None
    monkeypatch.delenv("PATIENCE")
    assert python(write(tmp_path / "app.py", APP + "\n    work('b')")) == (0, "", "")
    assert inputs(wire) == sorted(signal["item_id"] for signal in wire.signals) == ["a", "b"]


def test_loss_past_the_cap_is_counted_on_stderr_and_reported_later(wire, tmp_path, monkeypatch, offline_cli):
    wire.fault = 503
    monkeypatch.setenv("PAPAYYA_SPOOL_MAX_MB", "0.01")
    done = python(write(tmp_path / "app.py", APP + "\n    for n in range(100): echo(os.urandom(200).hex())"))
    lost = int(re.search(r"lost (\d+) records", done.err)[1])
    assert sum(entry.size for entry in Spool().entries()) <= 0.01 * limits.MIB
    wire.fault = None
    assert offline_cli("spool", "flush").code == 0
    assert 0 < wire.lost == lost == 100 - len(wire.items) < 100


def test_a_spool_that_cannot_be_written_breaks_nothing(wire, tmp_path, monkeypatch):
    wire.fault = 503
    monkeypatch.setenv("PAPAYYA_SPOOL_DIR", str(tmp_path / "app.py" / "spool"))
    done = python(write(tmp_path / "app.py", APP + "\n    work('a')\n    print('finished')"))
    assert (done.code, done.out, "lost 2 records" in done.err) == (0, "finished\n", True)


@pytest.mark.parametrize(
    "child",
    [
        "(work('child'), os._exit(0)) if not os.fork() else os.wait()",
        "(work('child'), sys.exit()) if not os.fork() else os.wait()",
        "p = multiprocessing.get_context('fork').Process(target=work, args=['child']); p.start(); p.join()",
        "p = multiprocessing.get_context('spawn').Pool(1); p.map(work, ['child']); p.terminate()",
    ],
    ids=["os._exit", "sys.exit", "process", "killed pool"],
)
def test_records_of_a_parent_and_its_child_all_arrive(wire, tmp_path, child):
    done = python(write(tmp_path / "app.py", f"{APP}\n    if __name__ == '__main__':\n        echo('parent'); {child}"))
    assert done.code == 0
    assert inputs(wire) == ["child", "parent"]
    # A child that is killed in mid-request cannot know that the signal arrived. Its resend has the same external_id.
    assert [signal["item_id"] for signal in {s["external_id"]: s for s in wire.signals}.values()] == ["child"]


def test_a_signal_returns_before_it_is_sent_and_is_stamped_at_the_call(wire):
    may_answer = threading.Event()
    wire.fault = lambda body: not may_answer.wait(60)
    future = papayya.signal(41, agent=echo, partition_key="acme", verdict="corrected", corrected_output={"a": 1})
    called = datetime.now(UTC)
    may_answer.set()
    assert future.result(60) in ({"id": 1}, None)  # None on a machine so busy that the one attempt ran out of time
    assert papayya.flush(60)
    signal = wire.signals[0]
    assert timedelta(0) <= called - datetime.fromisoformat(signal.pop("occurred_at")) < timedelta(seconds=60)
    assert len(signal.pop("external_id")) == 36
    names = {"item_id": "41", "agent": "echo", "partition_key": "acme", "verdict": "corrected", "source": "thumbs"}
    assert signal == names | {"corrected_output": {"a": 1}}


def test_a_signal_raises_only_for_a_mistake_in_the_call():
    with pytest.raises(ValueError, match="good, bad, corrected"):
        papayya.signal("1", agent="a", verdict="terrible")
    with pytest.raises(ValueError, match="thumbs"):
        papayya.signal("1", agent="a", source="email")
    with pytest.raises(Refused, match="PAPAYYA_API_KEY"):
        papayya.signal("1", agent="a")


def test_the_environment_comes_before_the_file_and_the_files_key_goes_nowhere_else(monkeypatch):
    assert config.connection() is None
    config.home().mkdir()
    (config.home() / "client.json").write_text(json.dumps({"base_url": "http://127.0.0.1:1/", "api_key": "cpk_file"}))
    assert config.connection() == config.Connection("http://127.0.0.1:1", "cpk_file")
    monkeypatch.setenv("PAPAYYA_BASE_URL", "http://127.0.0.1:2")
    assert config.connection() is None
    monkeypatch.setenv("PAPAYYA_API_KEY", "cpk_env")
    assert config.connection() == config.Connection("http://127.0.0.1:2", "cpk_env")


def test_a_server_that_reads_no_zstd_is_asked_once_and_then_gets_gzip(wire, sent):
    def encodings():
        return [headers["Content-Encoding"] for _, headers, _ in wire.requests]

    wire.fault = lambda body: 415 if encodings()[-1] == "zstd" else None
    for n in (1, 2):
        echo("x" * 5_000)
        assert len(sent()) == n
    assert encodings() == ["zstd", "gzip", "gzip"]


def test_the_cap_counts_compressed_bytes_and_a_request_counts_text(wire, offline_cli, monkeypatch):
    monkeypatch.setenv("PAPAYYA_SPOOL_MAX_MB", "0.5")
    records = [conversation(n) for n in range(5)]
    assert all(Spool().put("items", [json.dumps(record)]) for record in records)

    assert offline_cli("spool", "flush").code == 0
    assert (wire.items, len(wire.requests)) == (records, 3)


def test_a_damaged_file_is_set_aside_and_holds_up_no_other(wire, offline_cli):
    damaged = Spool().put("items", [json.dumps(conversation(calls=2))] * 2)
    damaged.path.write_bytes(damaged.path.read_bytes()[:-20])
    Spool().put("items", ['{"input": "sound"}'])

    flushed = offline_cli("spool", "flush", "--json")

    assert (flushed.code, flushed.json["refused"], inputs(wire), Spool().entries()) == (1, 2, ["sound"], [])
    assert [path.name for path in Spool().folder.glob("*.damaged")] == [f"{damaged.path.name}.damaged"]
