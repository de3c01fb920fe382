"""What emitters do beside the conventions. `tests/emitters` runs the real ones."""

import json

import pytest

from papayya.core.record import output_of
from papayya.ledger.models import Item
from tests.intake.support import call, chain, item_of, labels_of, new_trace, pairs, record_of, send, span

ANTHROPIC = {
    "gen_ai.operation.name": "chat",
    "gen_ai.response.model": "gpt-4o",
    "gen_ai.response.id": "msg_1",
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.output_tokens": 100,
    "anthropic.message.stop_reason": "max_tokens",
}
ONE_CALL = 3_500_000_000


def vercel(operation, **attributes):
    return {"ai.operationId": operation} | {f"ai.{key.replace('_', '.')}": value for key, value in attributes.items()}


def read(api, attributes, **more):
    send(api, span(trace := new_trace(), 1, attributes=attributes, **more))
    return item_of(trace)


def test_version_5_of_the_ai_sdk_gives_content_tools_and_an_empty_answer(api):
    trace = new_trace()
    asked = {"model_id": "gpt-4o", "prompt_messages": "[]", "usage_promptTokens": 1000, "usage_completionTokens": 100}
    calls = '[{"toolName": "track", "input": "{\\"parcel\\": 7}"}]'
    steps = [
        vercel("ai.generateText.doGenerate", response_finishReason="tool-calls", response_toolCalls=calls, **asked),
        vercel("ai.toolCall", toolCall_name="track", toolCall_args='{"parcel": 7}', toolCall_result='"sent"'),
        vercel("ai.generateText.doGenerate", response_finishReason="stop", **asked),
    ]
    root = vercel("ai.generateText", prompt='{"prompt": "Where?"}', response_finishReason="stop", usage_promptTokens=9)
    spans = [span(trace, 2 + n, 1, step["ai.operationId"], step, at=(2 + n, 3 + n)) for n, step in enumerate(steps)]
    send(api, span(trace, 1, attributes=root), *spans)

    item, record = item_of(trace), record_of(trace)
    assert (item.reason, item.cost, record["input"]) == ("empty_string", 2 * ONE_CALL, {"prompt": "Where?"})
    assert record["steps"][0]["llm"]["answer"] == [{"name": "track", "arguments": {"parcel": 7}}]
    assert [record["steps"][1][key] for key in ("label", "input", "output")] == ["track", {"parcel": 7}, "sent"]


def test_the_ai_sdk_with_its_recording_off_gives_no_empty_answer(api):
    quiet = vercel("ai.generateText.doGenerate", response_finishReason="stop", usage_promptTokens=9)
    assert read(api, quiet).outcome == "ok"


LOOP = [{"type": "tool_call", "name": "track"}, {"type": "tool_call_response", "response": "sent"}]


@pytest.mark.parametrize(
    ("parts", "finish", "answer"),
    [
        ([{"type": "text", "content": "Looking."}, *LOOP, {"type": "text", "content": "Sent."}], "stop", "Sent."),
        (LOOP, "stop", ""),
        (LOOP, "tool_call", [{"name": "track", "arguments": None}]),
    ],
)
def test_an_agents_output_is_what_it_said_after_its_tools(api, parts, finish, answer):
    messages = json.dumps([{"role": "assistant", "parts": parts, "finish_reason": finish}])
    item = read(api, {"gen_ai.operation.name": "invoke_agent", "gen_ai.output.messages": messages})
    assert item.record.load()["steps"][-1]["output"] == answer


def test_pydantic_ais_final_result_is_the_output(api):
    item = read(api, {"gen_ai.operation.name": "invoke_agent", "final_result": '{"total": 3}'})
    assert item.record.load()["steps"][-1]["output"] == {"total": 3}


@pytest.mark.parametrize("parent", [1, 2], ids=["side by side", "one inside the other"])
@pytest.mark.parametrize("together", [True, False])
def test_a_call_that_two_instrumentations_report_is_graded_by_both_and_priced_once(api, parent, together):
    trace, outer = new_trace(), call("It was", finish="") | {"gen_ai.response.id": "msg_1"}
    spans = [span(trace, 1), span(trace, 2, 1, "anthropic.chat", outer), span(trace, 3, parent, "create", ANTHROPIC)]
    for some in [spans] if together else [[each] for each in spans]:
        send(api, *some)

    assert (item_of(trace).reason, item_of(trace).cost) == ("llm_stop_reason:length", ONE_CALL)


@pytest.mark.parametrize("together", [True, False])
def test_such_a_call_with_no_parent_is_one_item(api, together):
    inner = span(new_trace(), 2, 0, "create", ANTHROPIC)
    outer = span(new_trace(), 1, 0, "anthropic.chat", call("It was", finish="") | {"gen_ai.response.id": "msg_1"})
    for some in [[inner, outer]] * 2 if together else [[inner], [outer], [outer], [inner]]:
        send(api, *some)

    item = Item.objects.get()
    assert (item.reason, item.cost, labels_of(item.uuid.hex)) == (
        "llm_stop_reason:length",
        ONE_CALL,
        ["create", "anthropic.chat", "output"],
    )


def test_a_reply_id_that_a_server_repeats_joins_nothing(api):
    send(api, span(new_trace(), 1, 0, "a", ANTHROPIC, at=(0, 9)), span(new_trace(), 1, 0, "a", ANTHROPIC, at=(1, 8)))
    send(api, span(new_trace(), 1, 0, "b", ANTHROPIC, at=(10, 20)))
    assert list(Item.objects.values_list("cost", flat=True)) == [ONE_CALL] * 3


def turns(numbers):
    return chain("LLM") | {f"llm.input_messages.{n}.message.content": f"Turn {n}" for n in numbers}


@pytest.mark.parametrize(
    ("attributes", "dropped", "problem"),
    [
        (turns(range(80)), 0, ""),
        (turns(range(62)), 36, "cut"),
        (turns(range(18, 80)), 0, "cut"),
        (turns(range(62)) | {"input.value": "The whole request"}, 36, ""),
        (chain("LLM"), 200, "cut"),
        (call() | {"gen_ai.input.messages": "[]", "anthropic.content.truncated": True}, 0, "cut"),
    ],
)
def test_an_input_that_the_sender_shortened_is_never_run_again(api, attributes, dropped, problem):
    assert read(api, attributes, droppedAttributesCount=dropped).input_problem == problem


def test_openllmetry_leaves_out_an_empty_answer_but_so_does_a_limit(api):
    attributes = ANTHROPIC | {"gen_ai.usage.total_tokens": 1100, "gen_ai.input.messages": "[]"}
    attributes["anthropic.message.stop_reason"] = "end_turn"
    assert [read(api, attributes, droppedAttributesCount=n).reason for n in (0, 1)] == ["empty_string", ""]


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ({"role": "assistant", "content": None}, "empty_string"),
        ({"role": "assistant", "content": [{"type": "text", "text": " "}]}, "empty_string"),
        ({"role": "assistant", "content": "", "tool_calls": [{"name": "track", "args": {}}]}, ""),
        ({"role": "assistant", "content": [{"type": "tool_use", "name": "track", "input": {}}]}, ""),
        (
            {"generations": [[{"text": "It was", "generation_info": {"finish_reason": "length"}}]]},
            "llm_stop_reason:length",
        ),
    ],
)
def test_a_message_that_stands_for_a_reply_is_graded_by_its_answer(api, output, reason):
    attributes = {"langfuse.observation.type": "generation", "langfuse.observation.output": json.dumps(output)}
    assert read(api, attributes).reason == reason


def test_other_tools_labels_and_metadata_become_tags_after_the_users_own(api):
    metadata = {"plan": "pro", "langgraph_step": 3, "nested": {"a": 1}, "long": "x" * 300, "env": "theirs"}
    theirs = {"tag.tags": ["beta", "prompt:v7"], "metadata": json.dumps(metadata), "session.id": "s1"}
    item = read(api, call() | theirs | {"papayya.tag.env": "prod"})

    assert item.record.load()["tags"] == {"env": "prod", "beta": "true", "plan": "pro", "prompt": "v7", "session": "s1"}


CALLED = [{"name": "track", "arguments": {"parcel": 7}}]


@pytest.mark.parametrize(
    ("choice", "reason", "answer"),
    [
        ({"message": "Sent."}, "", "Sent."),
        ({"message": '[{"text": "It"}]', "finish_reason": "max_tokens"}, "llm_stop_reason:length", "It"),
        ({"message": "[]", "finish_reason": "end_turn"}, "empty_string", ""),
        ({"message": '[{"toolUse": {"name": "track", "input": {"parcel": 7}}}]'}, "", CALLED),
        ({"message": json.dumps({"role": "assistant", "tool_calls": [{"function": CALLED[0]}]})}, "", CALLED),
        ({"gen_ai.event.content": '{"message": {"content": ""}, "finish_reason": "stop"}'}, "empty_string", ""),
    ],
)
def test_messages_may_be_the_events_of_a_span(api, choice, reason, answer):
    events = [("gen_ai.user.message", {"content": "Where?"}), ("gen_ai.choice", choice)]
    events = [{"name": name, "attributes": pairs(own)} for name, own in events]

    item = read(api, {"gen_ai.operation.name": "chat"}, events=events)

    record = item.record.load()
    assert (item.reason, record["input"]) == (reason, [{"role": "user", "content": "Where?"}])
    assert record["steps"][0]["llm"].get("answer", record["steps"][0]["output"]) == answer


def test_events_with_no_content_are_no_empty_answer(api):
    events = [{"event.name": "gen_ai.user.message"}, {"event.name": "gen_ai.choice", "message": {"role": "assistant"}}]
    item = read(api, {"gen_ai.operation.name": "chat", "events": json.dumps(events)})
    assert (item.outcome, item.input_problem) == ("ok", "none")


def test_a_span_that_dropped_events_has_lost_messages(api):
    events = [{"name": "gen_ai.user.message", "attributes": pairs({"content": "Thanks."})}]
    assert read(api, {"gen_ai.operation.name": "chat"}, events=events, droppedEventsCount=3).input_problem == "cut"


def test_an_emitters_span_is_known_by_its_own_attributes_alone(api):
    assert read(api, {"anthropic.message.stop_reason": "max_tokens"}).reason == "llm_stop_reason:length"
    empty = {"ai.prompt": '{"prompt": "Where?"}', "ai.response.finishReason": "stop", "ai.usage.inputTokens": 9}
    assert read(api, empty, name="ai.generateText").reason == "empty_string"


def test_a_langchain_agent_under_openllmetry_has_its_own_input_and_output(api):
    workflow = {
        "traceloop.span.kind": "workflow",
        "traceloop.entity.input": json.dumps({"inputs": {"q": "Where?"}, "tags": [], "metadata": {}, "kwargs": {}}),
        "traceloop.entity.output": json.dumps({"outputs": "Sent.", "kwargs": {"tags": []}}),
    }
    send(api, span(trace := new_trace(), 1, attributes={"gen_ai.operation.name": "invoke_agent"}))
    send(api, span(trace, 2, 1, attributes=workflow))

    record = record_of(trace)
    assert (record["input"], record["input_source"], output_of(record)) == ({"q": "Where?"}, "item_snapshot", "Sent.")


def test_a_refusal_is_read_from_the_output_where_the_messages_lack_it(api):
    refused = chain("LLM", input="Where?", output=[{"role": "assistant", "content": None, "refusal": "No."}])
    assert read(api, refused | {"llm.output_messages.0.message.role": "assistant"}).reason == "llm_stop_reason:refusal"
