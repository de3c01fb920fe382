import pytest
from markdown_it import MarkdownIt

from papayya.site.admin.display import url_of
from replay.cases import actions
from replay.releases import controls
from signals.recording import record_signal
from tests.console.support import press, see, signed_in
from tests.factories import make_item
from tests.replay.cases.support import counts, open_case, release
from tests.replay.releases.support import EMPTY, GOOD, bad_items, deploy, execute


def test_a_case_from_the_command_line(project, cli, tmp_path):
    deploy(project, "v2")
    bad_items(project, 3)
    make_item(project, item_id="co_41", **EMPTY)
    make_item(project, item_id="co_41")
    id = cli("cases", "open", "--title", "Blank", "--agent", "summarizer", "--json").json["case"][:8]

    assert len(cli("pull", "--case", id, "--json").json["files"]) == 4
    assert cli("release", "--case", id, "--latest", "-y", "--no-wait", "--json").json["released"] == 3
    execute(GOOD)
    assert cli("cases", "note", id, "Told the tenant.").code == cli("cases", "assign", id, "on-call").code == 0
    refused = cli("cases", "resolve", id)
    assert (refused.code, "--reason" in refused.err) == (2, True)

    shown, text = cli("cases", "show", id, "--json").json, cli("cases", "show", id).out
    assert (shown["state"], shown["recovered"], shown["outstanding"], shown["owner"]) == ("open", 3, 1, "on-call")
    assert [(item["item_id"], item["obstacle"]) for item in shown["blocked_items"]] == [("co_41", "superseded")]
    kinds = ["deploy", "onset", "opened", "pull", "release", "note", "assigned"]
    assert [entry["kind"] for entry in shown["timeline"]] == kinds
    assert "1 item cannot be re-driven: a later item" in text

    assert cli("triage", "dismiss", "--case", id, "--json").json["changed"] == 1
    assert "is resolved in v2" in cli("cases", "resolve", id).out
    assert [case["dismissed"] for case in cli("cases", "list", "--state", "resolved", "--json").json["cases"]] == [1]
    assert cli("cases", "report", id, "--out", "report.md").code == 0
    assert "| acme | 4 | 3 | 1 | 0 |" in (tmp_path / "report.md").read_text()
    assert cli("cases", "reopen", id, "--json").json["state"] == "open"
    assert "Blank" in cli("cases", "list").out


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=alert(1)> &amp; <!--",
        "![a](http://example.com/a) [b]: c www.example.com",
        "a | b \\| `c` **d** _e_ ~~f~~ g_h #",
    ],
)
def test_users_text_stays_text_in_the_report(project, api, text):
    make_item(project, agent=text, item_id=text, partition_key=text, agent_version=text, **EMPTY)
    case = actions.open_case(project, {"tenant": text}, title=text, owner=text, actor=f"key:{text}")
    actions.note(case, f"{text}\n\n# A heading\n    code", actor="tests")
    actions.resolve(case, reason=text, actor="tests")

    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(api.get(f"/api/v1/cases/{case}/report/").text)

    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "strong_open", "strong_close"}
    assert [span.type for span in spans].count("strong_open") == 1  # the state
    assert [block.tag for block in blocks if block.type == "heading_open"] == ["h1"] + ["h2"] * 6
    assert "".join(span.content for span in spans).count(text) == 12


def test_reviews_are_on_the_timeline(project, api):
    deploy(project)
    for item in (make_item(project) for _ in range(3)):
        record_signal(project, {"item": item}, actor="tests")
    case = open_case(project, flagged=True)
    started = release(case, GOOD)
    for member, accept in zip(list(started.members.all()), (True, True, False), strict=True):
        controls.review(started, started.members.filter(pk=member.pk), accept=accept, actor="user:ops")

    last = api.get(f"/api/v1/cases/{case}/").json()["timeline"][-1]

    assert (last["kind"], last["actor"], last["text"].endswith("2 accepted, 1 rejected.")) == (
        "review",
        "user:ops",
        True,
    )


def test_a_triager_dismisses_what_cannot_be_redriven_and_a_viewer_only_reads(project):
    bad_items(project, 2)
    case, triager, viewer = open_case(project), signed_in("triager", project), signed_in("viewer", project)
    assert "2 items cannot be re-driven" in see(viewer, url_of(case))
    for route in ("note", "assign", "dismiss", "resolve", "reopen"):
        assert viewer.post(url_of(case, route)).status_code == 403

    assert "changed since you looked" in press(triager, url_of(case, "dismiss"), cause="no_version", shown=1)
    press(triager, url_of(case, "dismiss"), cause="no_version", shown=2)

    assert counts(case) == (2, 0, 2, 0)
