import pytest

from papayya.site.admin.display import url_of
from signals.recording import record_signal
from tests.console.support import press, see, signed_in
from tests.console.test_triage import FEED, act, listed
from tests.factories import ProjectFactory, make_item, make_items

SIGNALS = "/admin/signals/signal/"


@pytest.mark.parametrize(
    ("typed", "kind", "stored"),
    [
        *((text, "", text) for text in ("[Refund] It is on its way.", "{name}", "12.50", "1e5", "null", '"a"', " a ")),
        ('{"total": 12.5}', "", {"total": 12.5}),
        ("[]", "", []),
        ('{"total": ', "text", '{"total": '),
        ("12.50", "json", 12.5),
    ],
)
def test_a_correction_is_kept_as_typed_unless_it_is_json(project, staff, typed, kind, stored):
    page = press(staff, url_of(make_item(project), "wrong"), corrected_output=typed, stored_as=kind)
    assert project.signals.get().corrected_output == stored
    assert f"stored as {'text' if isinstance(stored, str) else 'JSON'}:" in page


@pytest.mark.parametrize(("typed", "kind"), [('{"total": ', ""), ("soon", "json"), ("null", "json")])
def test_broken_json_is_refused_with_the_way_out(project, staff, typed, kind):
    assert "store it as text" in press(
        staff, url_of(make_item(project), "wrong"), corrected_output=typed, stored_as=kind
    )
    assert not project.signals.exists()


def test_a_form_that_is_sent_again_with_other_words_is_not_called_stored(project, staff):
    item = make_item(project)
    hidden = see(staff, url_of(item)).hidden
    press(staff, url_of(item, "wrong"), **hidden, reason="Late")
    assert "was not stored" in press(staff, url_of(item, "wrong"), **hidden, reason="Rude")


def test_flagging_many_counts_what_it_stored_and_can_be_withdrawn(project, staff, api):
    items = make_items(project, 60)
    record_signal(project, {"item": items[0], "reason": "From a customer"}, actor="tests")

    done = act(staff, "flag", items[:1], "?triage=any", select_across=1)
    assert "Flagged 59 items. 1 had been flagged already." in done
    assert "Nothing was stored" in act(staff, "flag", items[:50], "?triage=any")

    everything = {"action": "withdraw", "index": 0, "select_across": 1, "_selected_action": 0}
    assert "Withdrew 59 signals" in press(staff, done.link("withdraw these flags"), **everything)
    assert listed(staff) == [items[0].item_id]
    assert sum(bool(each["withdrawn_at"]) for each in api.get("/api/v1/signals/").json()["results"]) > 40
    assert project.audit_log.get(action="signal.withdraw").detail == {"count": 59}
    assert "Flagged 2 items" in act(staff, "flag", items[1:3], "?triage=any")


def test_one_signal_is_withdrawn_from_its_items_page_by_a_triager_of_that_project(project, staff):
    item = make_item(project)
    withdraw = url_of(record_signal(project, {"item": item}, actor="tests").signal, "withdraw")
    assert signed_in("viewer", project).post(withdraw).status_code == 403
    assert signed_in("administrator", ProjectFactory()).post(withdraw).status_code == 404
    assert "ok flagged" in see(staff, url_of(item))

    assert "Withdrew 1 signal" in press(staff, withdraw)

    assert "ok flagged" not in see(staff, url_of(item))
    assert "withdrawn already" in press(staff, withdraw)


def test_lists_show_what_the_person_said(project, staff):
    item = make_item(project, output="", item_id="ORD-7001")
    said = {"item": item, "verdict": "corrected", "reason": "No refund", "corrected_output": "Refund sent"}
    record_signal(project, said, actor="tests")
    record_signal(project, {"item": item}, actor="tests")
    assert "empty_string · “No refund”" in see(staff, FEED)
    assert "No refund → Refund sent" in see(staff, SIGNALS, q="#ord-7001")
