import io
import json

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.models.functions import Length

from papayya.core import compression, limits
from papayya.ledger.models import Item, ItemRecord, SearchLines
from papayya.ledger.recording import compressing
from papayya.operations.erasing import erase_items
from papayya.operations.models import Purge
from tests.conversations import conversation
from tests.factories import make_item, store


def post(api, body):
    return api.post("/api/v1/ingest/", body, content_type="application/json", headers={"Content-Encoding": "zstd"})


def as_an_earlier_release_stored_them():
    bodies = {stored.pk: stored.body for stored in ItemRecord.objects.all()}
    for pk, body in bodies.items():
        ItemRecord.objects.filter(pk=pk).update(plain=body, size=None, compressed=None)
    return bodies


def compress():
    call_command("compress", "--json", stdout=(out := io.StringIO()))
    return json.loads(out.getvalue())


def test_a_conversation_is_stored_small_and_read_whole(api):
    sent = conversation(input="\x00\ud83d é")
    for stored, duplicates in ((1, 0), (0, 1)):
        receipt = post(api, compression.compress(json.dumps({"items": [sent]}).encode())).json()
        assert (receipt["stored"], receipt["duplicates"]) == (stored, duplicates)

    row = ItemRecord.objects.get()
    assert (row.plain, len(row.compressed) < row.size / 30) == ("", True)
    record = api.get("/api/v1/items/chat-0/").json()["record"]
    assert (record["input"], record["steps"][:-1]) == (sent["input"], sent["steps"])


def test_a_zstd_body_that_is_cut_or_inflates_past_the_limit_is_refused(api):
    cut = post(api, compression.compress(json.dumps({"items": [conversation(calls=2)]}).encode())[:-9])
    large = post(api, compression.compress(b" " * (limits.REQUEST_BYTES + 1)))

    assert (cut.status_code, post(api, b"{}").status_code, large.status_code) == (400, 400, 413)
    assert "cut off" in cut.json()["error"]["message"]
    assert not Item.objects.exists()


def test_old_records_are_compressed_in_batches_and_a_second_run_goes_on(project, monkeypatch):
    store(project, [conversation(n, calls=2) for n in range(5)])
    make_item(project)
    bodies = as_an_earlier_release_stored_them()
    monkeypatch.setattr(compressing, "_ROWS", 2)

    assert next(compressing.compress_records()).records == 2
    rest = compress()

    assert (rest["compressed"], rest["bytes_after"] < rest["bytes_before"] / 2) == (3, True)
    assert compress()["compressed"] == 0
    assert {stored.pk: stored.body for stored in ItemRecord.objects.all()} == bodies
    assert ItemRecord.objects.exclude(plain="").count() == 1


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("calls", [2, 30])
def test_a_purge_of_payloads_leaves_them_in_neither_column(project, old, calls):
    (item,) = store(project, [conversation(calls=calls)])
    if old:
        as_an_earlier_release_stored_them()

    erase_items(Purge(project=project, payloads_only=True), [item.pk])

    row = ItemRecord.objects.get()
    assert (len(row.load()["steps"]), "messages" in row.body) == (calls + 1, False)
    assert bool(row.plain) != bool(row.compressed)


def test_the_answers_of_a_long_conversation_are_searched_whole_and_erased(api, project):
    long = conversation(calls=6)
    long["steps"][3]["output"] += " Ünïcode at the end"
    items = store(project, [long, conversation(1, calls=6), conversation(2, calls=1)])

    def found(where):
        return sorted(item["item_id"] for item in api.get("/api/v1/items/", {"where": where}).json()["results"])

    assert found('step.chat:~"üNÏcode at the END"') == ["chat-0"]
    assert found('-step.chat:~"ünïcode"') == ["chat-1", "chat-2"]
    assert "ünïcode" in items[0].lines.text
    if connection.vendor == "sqlite":
        assert (
            SearchLines.objects.values_list(Length("text"), flat=True).get(pk=items[0].pk)
            < len(items[0].lines.text) / 2
        )
    erase_items(Purge(project=project, payloads_only=True), [item.pk for item in items])
    assert not SearchLines.objects.exists()
