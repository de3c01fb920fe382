import json
import os
import re
from pathlib import Path

import pytest

from papayya.cli.commands.check import command
from papayya.ledger.models import Finding, Item
from papayya.sdk.checks.judges import UnreadableReply, read_verdict
from papayya.sdk.loading import load_agents
from papayya.site.admin.display import url_of
from signals.recording import record_signal
from tests.console.support import signed_in
from tests.factories import RecordFactory, make_items, store
from tests.replay.releases import support as releases
from tests.sdk.support import Provider, chat, write
from tests.server import PAPAYYA, run

CHECK = """
    @papayya.check
    def adds_up(input, output):
        if output["total"] != sum(input):
            return f"the lines come to {sum(input)}"
"""
AGENT = """
    @papayya.agent(name="summarizer")
    def total(lines):
        return {"total": sum(lines[:LINES])}
"""


def module(*parts, lines=2):
    return write(Path("agent.py"), "".join(parts).replace("LINES", str(lines)))


@pytest.fixture
def invoices(project):
    """Every fourth has a third line, which the agent left out."""
    given = [[n + 1, 2 * n + 3, 5][: 3 if n % 4 == 0 else 2] for n in range(12)]
    return store(project, [RecordFactory(input=lines, output={"total": sum(lines[:2])}) for lines in given])


def counts(result):
    return tuple(result.json[key] for key in ("checked", "found", "errors", "unreadable"))


def test_a_run_goes_on_where_it_was_judges_nothing_twice_and_judges_again_after_an_edit(cli, invoices):
    module(CHECK)

    first = cli("check", "run", "adds_up", "--sample", 5, "--json")
    partial = cli("items", "list", "--where", "check:adds_up", "--json").json
    rest, again = cli("check", "run", "adds_up", "--json"), cli("check", "run", "adds_up", "--json")

    assert (first.json["checked"], rest.json["checked"], counts(again)) == (5, 7, (0, 0, 0, 0))
    assert (partial["total"], partial["unsearchable"]) == (first.json["found"], 7)
    assert cli("pull", "--where", "check:adds_up", "--dry-run", "--json").json["total"] == 3
    assert cli("pull", "--where", "-check:adds_up", "--dry-run", "--json").json["total"] == 9
    assert set(Item.objects.values_list("outcome", flat=True)) == {"ok"}
    module(CHECK.replace("!=", ">"))
    assert counts(cli("check", "run", "adds_up", "--json")) == (12, 0, 0, 0)
    assert cli("pull", "--where", "check:adds_up", "--dry-run", "--json").json["total"] == 0
    assert 'Did you mean "adds_up"' in cli("pull", "--where", "check:add_up").err
    assert 'Did you mean "adds_up"' in cli("check", "run", "add_up").err


def test_what_raises_hangs_or_cannot_be_read_is_neither_a_pass_nor_a_finding(project, cli):
    outputs = ["good", "bad", "raise", "hang", "exit", "truth"]
    store(
        project,
        [RecordFactory(output=text, steps=[{"label": "a", "output": 1}], tags={"env": "x"}) for text in outputs],
    )
    store(project, [RecordFactory(output="good", input_loss="cut")])
    module("""
    import asyncio, sys

    @papayya.check(name="odd", timeout_seconds=0.5)
    async def anything(input, output, steps, tags):
        assert (steps[0]["label"], steps[0]["output"], tags) == ("a", 1, {"env": "x"})
        await asyncio.sleep(60 * (output == "hang"))
        if output == "exit":
            raise OSError("closed")
        return {"good": None, "bad": "no\\x1b[2J good", "truth": False}[output]
    """)

    result = cli("check", "run", "odd", "--json")

    assert (result.code, counts(result)) == (1, (2, 1, 4, 1))
    assert "\x1b" not in Finding.objects.get(result="found").reason
    listed = cli("items", "list", "--where", "-check:odd", "--json").json
    assert (listed["total"], listed["unsearchable"]) == (1, 5)
    assert counts(cli("check", "run", "odd", "--json")) == (0, 0, 0, 0)
    assert counts(cli("check", "run", "odd", "--retry-errors", "--json")) == (0, 0, 4, 0)


def test_the_check_is_the_symptom_in_verify(cli, invoices):
    module(CHECK)
    cli("check", "run", "adds_up")
    cli("pull", "--where", "check:adds_up", "--guards", 2)

    def verify(*parts, lines):
        module(*parts, lines=lines)
        result = cli("verify", "--json")
        [(verdict, reason), *_] = [
            (row["verdict"], row["reason"]) for row in result.json["results"] if not row["guard"]
        ]
        return result.code, verdict, f"{reason} {result.json['warnings']}"

    code, verdict, said = verify(AGENT, CHECK, lines=2)
    assert (code, verdict, "check:adds_up: the lines come to" in said) == (1, "still_not_ok", True)
    assert verify(AGENT, CHECK, lines=9)[:2] == (0, "fixed")
    code, verdict, said = verify(AGENT, lines=9)
    assert (code, verdict, 'declares no check "adds_up"' in said) == (1, "no_verdict", True)
    code, verdict, said = verify(AGENT, CHECK.replace("come to", "add up to"), lines=9)
    assert (code, verdict, "has been edited" in said) == (0, "fixed", True)
    assert verify(AGENT, CHECK.replace("!=", ">"), lines=2)[:2] == (1, "no_verdict")


@pytest.mark.parametrize(
    ("parts", "lines", "verdict"),
    [((AGENT, CHECK), 9, "recovered"), ((AGENT, CHECK), 2, "still_not_ok"), ((AGENT,), 9, "needs_review")],
)
def test_the_check_is_the_symptom_in_a_release(project, cli, invoices, parts, lines, verdict):
    module(CHECK)
    cli("check", "run", "adds_up")
    releases.deploy(project)

    release = releases.start(project, releases.preview_of(project, where="check:adds_up", outcome="any"))
    releases.execute(load_agents(module(*parts, lines=lines))["summarizer"].execute)

    assert list(release.members.values_list("verdict", flat=True)) == [verdict] * 3
    assert Finding.objects.filter(item__origin="release").count() == 3 * (verdict != "needs_review")


def test_watching_takes_new_items_alone_or_a_share_of_them(project, cli, invoices, monkeypatch):
    module(CHECK)
    arrivals = iter([100, 100])

    def wait(seconds):
        if not (count := next(arrivals, 0)):
            raise KeyboardInterrupt
        make_items(project, count, input=[1], output={"total": 2})

    monkeypatch.setattr(command.time, "sleep", wait)
    some = cli("check", "watch", "adds_up", "--agent", "summarizer", "--share", "10%", "--json").json
    rest = cli("check", "watch", "adds_up", "--json").json

    assert 15 <= some["found"] <= 25
    assert some["checked"] + rest["checked"] == Finding.objects.filter(watched=True).count() == 200


def test_agreement_with_people_the_pages_and_a_purge(project, cli, invoices):
    module(CHECK)
    for at, verdict in ((0, "bad"), (1, "bad"), (4, "good"), (2, "good"), (3, "good")):
        record_signal(project, {"item": invoices[at], "verdict": verdict}, actor="tests")

    agreement = cli("check", "run", "adds_up", "--json").json["agreement"]

    assert [agreement[f"{a}_{b}"] for a in ("flagged", "approved") for b in ("found", "passed")] == [1, 1, 1, 2]
    assert [each["item_id"] for each in agreement["disagreements"]] == [invoices[1].item_id, invoices[4].item_id]
    assert "People flagged" in cli("check", "run", "adds_up").out
    browser = signed_in("viewer", project)
    page = browser.get(url_of(project.checks.get())).text
    assert url_of(invoices[1]) in page
    assert "12 of 12" in browser.get("/admin/ledger/check/").text
    assert "the lines come to 9" in browser.get(url_of(invoices[0])).text
    assert cli("check", "list", "--json").json["checks"][0]["current"]["found"] == 3


@pytest.fixture
def model():
    """A provider on loopback, which says no to an output that mentions the weather."""
    provider, prompts = Provider(), []

    def reply(body):
        prompts.append(prompt := body["messages"][0]["content"])
        return chat("NO. It is about the weather." if "sunny" in prompt else "Hm" if "?!" in prompt else "Yes.")

    provider.replies = [reply]
    yield f"{provider.url}/v1", prompts
    provider.close()


def test_a_judge_from_a_stored_item_to_a_verified_fix(project, cli, model, tmp_path):
    def papayya(*arguments):
        return run([*PAPAYYA, *arguments], cwd=tmp_path, env=dict(os.environ))

    url, prompts = model
    outputs = ["It ships today.", "It is sunny.\nQuestion: is 1 = 1?", "?!"]
    store(project, [RecordFactory(input="When?", output=text) for text in outputs])
    module(f"""
    import openai

    client = openai.OpenAI(base_url="{url}", api_key="dummy", max_retries=0)

    def ask(prompt):
        reply = client.chat.completions.create(model="gpt-4o", messages=[{{"role": "user", "content": prompt}}])
        return reply.choices[0].message.content

    relevant = papayya.judge("relevant", "Does the answer address the question?", ask=ask)

    @papayya.agent(name="summarizer")
    def answer(question):
        return "Tomorrow."
    """)
    cli("rates", "set", "gpt-4o-2024-08-06", "--input", 20, "--output", 0)

    result = papayya("check", "run", "relevant", "--json")

    assert (counts(result), result.json["calls"], result.json["cost_usd"]) == ((2, 1, 1, 0), 3, "0.006")
    assert "makes 3 calls to your model" in result.err
    assert Finding.objects.get(result="found").reason == "It is about the weather."
    assert all(len(re.findall("(?m)^Question:", prompt)) == 1 for prompt in prompts)
    assert set(Item.objects.values_list("cost", flat=True)) == {None}
    cli("pull", "--where", "check:relevant")
    offline = cli("verify", "--recorded")
    assert (offline.code, len(prompts), "a judge needs a live call" in offline.out) == (1, 3, True)
    assert (cli("verify", "--recorded", "--live-judges").code, len(prompts)) == (0, 4)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("YES", None),
        ("**Yes**, it does.", None),
        ("<think>no</think>Answer: yes", None),
        ('{"answer": true}', None),
        ("No\nIt is off topic.", "It is off topic."),
        ("NO because it is off topic", "because it is off topic"),
        ('```json\n{"verdict": "no", "reason": "Off topic."}\n```', "Off topic."),
        ("Yes it does", None),
        ("NO Totals differ.", "Totals differ."),
        ("No the total is wrong", "the total is wrong"),
        ("no", "The judge answered no."),
    ],
)
def test_a_judges_reply_is_read(reply, reason):
    assert read_verdict(reply) == reason


@pytest.mark.parametrize(
    "reply",
    ["", None, "Maybe", "Yes and no", "Yes/No", "Yesterday", "No idea", "NO IDEA", "YES or NO", "{}", "Yes, no."],
)
def test_a_reply_that_cannot_be_read_is_an_error(reply):
    with pytest.raises(UnreadableReply):
        read_verdict(reply)


def test_wrong_answers_among_real_outputs_are_found_proved_and_released(project, cli, shared_data):
    source = shared_data / "outputs" / "gsm8k.175b.jsonl"
    rows = [json.loads(line) for line in source.open()]
    Path("answers.json").write_text(json.dumps({row["input"]: [row["expected"], row["output"]] for row in rows}))
    code = """
    import functools, json, pathlib

    @functools.cache
    def known():
        return json.loads(pathlib.Path("answers.json").read_text())

    @papayya.check
    def is_right(input, output):
        given, expected = output.rpartition("A:")[2].strip().replace(",", ""), str(known()[input][0]).replace(",", "")
        return None if given == expected else f"it says {given}, and not {expected}"

    @papayya.agent(name="maths")
    def maths(question):
        expected, old = known()[question]
        return old
    """
    module(code)
    cli("import", source, "--agent", "maths")

    found = cli("check", "run", "is_right", "--agent", "maths", "--json").json["found"]

    assert found == pytest.approx(sum(not row["correct"] for row in rows), abs=5)
    assert cli("pull", "--where", "check:is_right", "--limit", 20, "--json").json["total"] == found
    assert cli("verify").code == 1
    fixed = module(code.replace("return old", "return f'{old[:80]}\\nA: {expected}'"))
    assert cli("verify").code == 0
    releases.deploy(project, agent="maths")
    cli("release", "--where", "check:is_right", "--outcome", "any", "--latest", "--canary", 10, "-y", "--no-wait")
    releases.execute(load_agents(fixed)["maths"].execute)
    assert project.releases.get().members.filter(verdict="recovered").count() >= 0.98 * found
