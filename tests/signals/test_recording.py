import pytest

from papayya.core.errors import Refused
from papayya.core.feedback import REASON_CHARS
from papayya.ledger.models import AuditEntry
from recovery.triage import actions
from signals.models import Signal
from signals.recording import record_signal
from tests.factories import make_item
from tests.replay.releases.support import deploy
from tests.sdk.support import write
from tests.support import needs_postgres, race

ORDER = {"item_id": "order-7", "agent": "summarizer", "partition_key": "acme"}


def test_an_external_id_stores_a_signal_once(api, project):
    first, again = (api.post("/api/v1/signals/", ORDER | {"external_id": "t-1"}) for _ in range(2))
    other = api.post("/api/v1/signals/", ORDER | {"external_id": "t-1", "item_id": "order-8"})

    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    assert "this one was not stored" in other.json()["note"]
    assert Signal.objects.count() == AuditEntry.objects.filter(action="signal.record").count() == 1


@needs_postgres
def test_two_senders_of_one_external_id_store_it_once(transactional_db, project):
    results = race(*[lambda: record_signal(project, ORDER | {"external_id": "t-1"}, actor="tests")] * 4)

    assert sorted(result.created for result in results) == [False, False, False, True]


def test_a_bad_signal_in_a_batch_costs_no_other(api, project):
    make_item(project, item_id="order-7")
    known = ORDER | {"external_id": "t-1"}
    batch = [known, known, known | {"verdict": "good"}, ORDER | {"item_id": "later"}, ORDER | {"source": "fax"}, None]

    receipt = api.post("/api/v1/signals/batch/", {"signals": batch}).json()

    assert (receipt["stored"], receipt["duplicates"]) == (2, 1)
    assert [[each["index"] for each in receipt[kind]] for kind in ("unmatched", "rejected")] == [[3], [2, 4, 5]]
    assert api.post("/api/v1/signals/batch/", {"signals": [ORDER] * 1001}).status_code == 413


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"agent": "summarizer"}, "Say which item"),
        (ORDER | {"verdict": ["bad"]}, "good, bad, corrected"),
        (ORDER | {"partition_ky": "acme"}, 'Did you mean "partition_key"'),
        (ORDER | {"item_id": "a\0"}, "U+0000"),
        (ORDER | {"occurred_at": "yesterday"}, "not a time"),
        (ORDER | {"reason": "x" * (REASON_CHARS + 1)}, "Shorten it"),
        (ORDER | {"verdict": "good", "corrected_output": 1}, "no corrected_output"),
        (ORDER | {"item": "9c21e8b4"}, "Leave item_id"),
        ([], "is an object"),
    ],
)
def test_a_slip_is_refused_by_name(api, sent, words):
    response = api.post("/api/v1/signals/", sent)

    assert (response.status_code, words in response.json()["error"]["message"]) == (400, True)


def test_awkward_values_are_kept_and_a_signal_is_never_changed(api, project):
    item = make_item(project, item_id="order-7")
    corrected = {"z": 2**64 + 1, "a": "nul \0"}
    record_signal(project, ORDER | {"reason": "a\nb\0\ud83d", "corrected_output": corrected}, actor="tests")
    record_signal(project, ORDER | {"item_id": "another"}, actor="tests")

    [listed] = api.get("/api/v1/signals/", {"item": "order-7"}).json()["results"]

    assert (listed["item"], listed["pinned"], listed["reason"]) == (str(item.uuid), False, "a\nb\\x00\\ud83d")
    assert list(listed["corrected_output"].items()) == list(corrected.items())
    with pytest.raises(Refused, match="never changed"):
        Signal.objects.first().save()


def test_flag_then_pull_triage_and_release(cli, project):
    deploy(project)
    named, pinned, _ = (make_item(project, item_id=name) for name in ("order-7", "order-8", "order-9"))
    failed = make_item(project, error="boom")

    assert "only under a partition_key" in cli("flag", "order-7").err
    assert cli("flag", "order-7", "--agent", "summarizer", "--tenant", "acme", "--json").json["item"] == str(named.uuid)
    corrected = cli("flag", str(pinned.uuid)[:8], "--corrected-output", '{"summary": "Right."}', "--json").json
    assert (corrected["pinned"], corrected["verdict"], corrected["source"]) == (True, "corrected", "dashboard")
    assert "double quotes" in cli("flag", "order-9", "--corrected-output", "Right.").err
    assert set(actions.feed(project, {})) == {named, pinned, failed}
    assert cli("triage", "list").out.count("flagged") == 2
    assert "--outcome any" in cli("triage", "list", "--flagged").err

    pulled = cli("pull", "--agent", "summarizer", "--flagged", "--json")
    assert (pulled.json["total"], pulled.err.count("--outcome any")) == (2, 1)
    assert cli("pull", "--flagged", "--outcome", "not_ok", "--json").json["total"] == 0
    release = ("--latest", "-y", "--no-wait", "--json")
    assert cli("release", "--agent", "summarizer", "--flagged", *release).json["error"]["code"] == "outcome_needed"
    assert cli("release", "--preview", pulled.json["preview"], *release).json["released"] == 2
    assert list(actions.feed(project, {})) == [failed]


def test_flagged_false_is_no_term_and_cannot_dismiss_the_whole_feed(api, project):
    make_item(project, error="boom")

    response = api.post("/api/v1/triage/", {"action": "dismiss", "selection": {"flagged": False}})

    assert response.json()["error"]["code"] == "unbounded"


HANDLER = """
    @papayya.agent
    def triage(text):
        return {"policy": text}

    if __name__ == "__main__":
        triage.run("first", item_id=7, partition_key="acme")
        triage.run("second", item_id=7, partition_key="acme")
        for _ in range(2):
            papayya.signal(7, agent=triage, partition_key="acme", source="refund", external_id="refund-1")
        triage.run("third", item_id=7, partition_key="acme")
"""


@pytest.mark.parametrize("reachable", [True, False], ids=["sent", "spooled"])
def test_the_sdks_signal_is_stored_once_and_names_the_output_that_was_judged(server, reachable):
    env = server.env if reachable else server.env | {"PAPAYYA_API_KEY": "cpk_revoked"}
    assert server.python(write(server.folder / "app.py", HANDLER), env=env).code == 0
    assert server.cli("spool", "flush").code == 0

    [signal] = server.http.get("signals/").json()["results"]
    assert server.http.get(f"items/{signal['item']}/").json()["record"]["input"] == "second"
