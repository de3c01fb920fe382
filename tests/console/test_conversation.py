import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from papayya.console.conversation.turns import conversation_of
from papayya.core.providers import read_reply
from papayya.site.admin.display import url_of
from tests.console.chats import ANSWER, ASKED, BYE, FORMS, TOLD, chat
from tests.console.support import see
from tests.console.test_every_page import MARKUP
from tests.factories import make_item
from tests.replay.releases.support import deploy, execute, start


def turns(input, steps, output):
    told = conversation_of({"input": input, "steps": [*steps, {"label": "output", "output": output}]})
    return told and told.turns


def told(**fields):
    return [(turn.kind, turn.content, turn.results) for turn in turns(**fields)]


def ask(messages, answer, label="ask", **more):
    history = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(messages)]
    return {"label": label, "input": {"messages": history}, "output": answer, "llm": {}} | more


@pytest.mark.parametrize("tool_step", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_each_turn_is_told_once_with_its_tools_result_in_place(form, tool_step):
    assert told(**chat(form, tool_step=tool_step)) == TOLD


def test_words_that_are_said_twice_are_told_twice_and_a_request_that_is_sent_twice_is_not():
    def said(*steps):
        return [turn.content for turn in turns("yes", steps, None)]

    whole = ["yes", "Sure?", "yes", "Sure?", "yes", "Done"]
    assert said(*(ask(whole[:n], whole[n]) for n in (1, 3, 5))) == whole
    assert said(*(ask(whole[n - 1 : n], whole[n]) for n in (1, 3, 5))) == whole  # the provider keeps the history
    assert said(ask(["yes"], "safe", "moderate"), ask(["yes"], "Done")) == ["yes", "safe", "Done"]
    assert said(ask(["yes"], None, error={"type": "Timeout"}), ask(["yes"], "Done")) == ["yes", None, "Done"]


def test_a_step_around_a_call_and_an_output_that_is_the_history_add_nothing():
    inner = ask(["Hi"], "Hello")
    history = {"messages": [*inner["input"]["messages"], {"role": "assistant", "content": "Hello"}]}
    steps = [inner, inner | {"label": "node", "llm": {"wrapper": True}}]
    assert told(input=inner["input"], steps=steps, output=history) == [("user", "Hi", []), ("assistant", "Hello", [])]


def test_words_before_a_streamed_tool_call_take_their_place_from_the_next_request():
    fields = chat()
    fields["steps"][0]["output"] = [{"type": "AIMessageChunk", "content": piece} for piece in ("Let ", "me ", "look.")]
    fields["steps"][2]["input"]["messages"][2]["content"] = "Let me look."  # the last request holds the same object
    assert told(**fields) == [*TOLD[:2], ("assistant", "Let me look.", []), *TOLD[2:]]


def test_a_bare_prompt_and_a_tool_that_returns_a_message_are_read():
    bare = {"label": "llm", "input": {"model": "gpt-4o", "input": "Hi"}, "output": "Hello", "llm": {}}
    assert told(input="Hi", steps=[bare], output="Hello") == [("user", "Hi", []), ("assistant", "Hello", [])]
    fields = chat("langchain")
    fields["steps"][1]["output"] = fields["steps"][2]["input"]["input"][-1]
    assert told(**fields) == TOLD


def test_a_person_speaks_before_the_tools_that_the_answer_needed():
    steps = [
        {"label": "look_up", "input": '{"id": 1}', "output": "[]"},
        {"label": "respond", "input": "Hi", "output": "No"},
    ]
    assert told(input="Hi", steps=steps, output="No") == [
        ("user", "Hi", []),
        ("step", {"id": 1}, [[]]),
        ("assistant", "No", []),
    ]


def test_an_imported_chat_with_no_steps_is_a_conversation_and_a_pipeline_is_not():
    assert [turn.content for turn in turns(ask(["a", "b", "c"], "")["input"], [], "d")] == ["a", "b", "c", "d"]
    steps = [{"label": label, "input": "text", "output": "text"} for label in ("clean", "translate")]
    assert turns("text", steps, "text") is None
    assert turns({"people": [{"role": "user", "name": "A"}]}, [], "ok") is None
    assert turns([{"type": "sales_call", "id": 7}], [], "ok") is None


WORDS = "role type content parts text tool_calls function messages user assistant tool tool_use id name output lc data"
word = st.sampled_from(WORDS.split())
anything = st.recursive(
    word | st.none() | st.integers(),
    lambda v: st.lists(v, max_size=3) | st.dictionaries(word, v, max_size=4),
    max_leaves=8,
)
message = st.builds(lambda role, rest: {"role": role, "content": ""} | rest, word, st.dictionaries(word, anything))


@given(st.lists(message, max_size=3), message | anything)
def test_a_malformed_message_loses_no_reply(messages, reply):
    steps = [ask(["Hi"], "Hello"), {"label": "ask", "input": messages, "output": reply, "llm": {}}]
    assert any(1 in turn.steps for turn in turns(messages, steps, reply))


def test_real_providers_replies_are_told_as_their_answers(shared_data):
    for path in (shared_data / "providers").glob("*.*.json"):
        llm = read_reply(body := json.loads(path.read_text()))
        _, *replies = turns("Hi", [ask(["Hi"], body, llm=llm)], None)
        if isinstance(llm["answer"], list):
            assert [{"name": t.name, "arguments": t.content} for t in replies if t.kind == "call"] == llm["answer"]
        else:
            assert replies[-1].content == (llm["answer"] or replies[-1].content), path.name
            assert replies[-1].kind == "assistant", path.name


def test_real_trajectories_are_told_step_by_step(shared_data):
    for line in (shared_data / "trajectories" / "tau-airline.gpt-4o.jsonl").read_text().splitlines():
        row, expected, tools = json.loads(line), [], []
        for step in row["steps"]:
            if step["label"] == "respond":
                expected += [*[("user", step["input"])] * bool(step["input"]), *tools, ("assistant", step["output"])]
            tools = [] if step["label"] == "respond" else [*tools, ("step", step["label"])]
        found = turns(row["input"], row["steps"], row["output"])
        assert [(turn.kind, turn.name or turn.content) for turn in found] == expected + tools, row["id"]


def test_the_page_marks_the_bad_turn_and_leads_to_its_json(project, staff):
    page = see(staff, url_of(make_item(project, **chat(bye=""))))
    assert page.text.count(ASKED) == page.text.count(ANSWER) == 1
    assert "Assistant degraded" in page
    raw = [href for href, text in page.links if text.strip() == "JSON"][-1]
    assert 'finish_reason: "stop"' in see(staff, url_of(project.items.get()) + raw.partition("#")[0])


def test_the_phrase_that_a_search_matched_is_marked_even_deep_in_a_long_turn(project, staff):
    item = make_item(project, **chat(bye="Well. " * 9_000 + "As an <AI>, I cannot."))
    for view in ({}, {"step": "all"}):
        html = staff.get(url_of(item), {"where": 'output:~"as an <ai>"'} | view).text
        assert "Well. <mark>As an &lt;AI&gt;</mark>, I cannot." in html
    assert "<mark>late</mark>" in staff.get(url_of(item), {"where": 'step.look_up:~"late"'}).text
    assert ASKED in see(staff, url_of(item), where="output:~(")


def test_what_was_said_stays_text_and_an_image_is_only_named(project, staff):
    parts = [{"type": "text", "text": MARKUP}, {"type": "image_url", "image_url": {"url": "http://127.0.0.1:9/a.png"}}]
    call = [{"name": MARKUP, "arguments": {MARKUP: MARKUP}}]
    steps = [ask([parts], call), ask([parts], "![a](http://127.0.0.1:9/b.png)", error={"type": MARKUP})]
    page = see(staff, url_of(make_item(project, steps=steps)))
    assert f"{MARKUP} [image_url]" in page
    assert not [tag for tag, attributes in page.tags if tag == "x-mark" or "127.0.0.1" in str(attributes)]


def test_a_long_chat_opens_at_its_bad_turn(project, staff):
    steps = [{"label": "respond", "input": f"Q{n}?", "output": "" if n == 70 else f"A{n}."} for n in range(120)]
    page = see(staff, url_of(make_item(project, input="Q0?", steps=steps, output="A119.")))
    assert "Q70? Assistant degraded" in page
    assert "101\N{EN DASH}200 of 240" in page


def test_other_steps_show_a_line_of_what_they_gave(project, staff):
    item = make_item(project, steps=[{"label": "parse", "output": {"total": 12}}])
    assert 'parse ok {"total": 12}' in see(staff, url_of(item))


def test_a_diff_sets_the_two_conversations_side_by_side(project, staff):
    source = make_item(project, **chat(bye=""))
    deploy(project)
    release = start(project)
    execute({key: value for key, value in chat("anthropic").items() if key != "input"})

    page = see(staff, url_of(release, "diff"), item=source.uuid)

    rows = [tag["class"] for _, tag in page.tags if "pp-beside" in tag.get("class", "")]
    assert ["pp-diff" in row for row in rows] == [False] * 5 + [True]
    assert f"Assistant JSON {BYE}" in page
    assert "respond changed" in see(staff, url_of(release, "diff") + page.link("Steps"))
