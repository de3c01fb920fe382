"""What the three conventions say of a model call comes to the same step."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from papayya.core.grading import OUTCOMES, grade
from papayya.core.validation import clean_record
from papayya.intake.otlp import wire
from papayya.sdk.traces import assembly, steps
from papayya.sdk.traces.names import Rules
from tests.intake.support import call, chain, export, item_of, new_trace, pairs, record_of, send, span

USAGE = {"input_tokens": 1000, "cached_tokens": 900, "output_tokens": 20}
CALLS = {
    "genai": {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "house-latest",
        "gen_ai.response.model": "house",
        "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Why?"}]}],
        "gen_ai.system_instructions": '[{"type": "text", "content": "Be brief."}]',
        "gen_ai.output.messages": [{"role": "assistant", "parts": [{"type": "text", "content": "Because"}]}],
        "gen_ai.response.finish_reasons": ["length"],
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.cache_read.input_tokens": 900,
        "gen_ai.usage.output_tokens": 20,
    },
    "openinference": {
        "openinference.span.kind": "LLM",
        "llm.system": "openai",
        "llm.model_name": "house",
        "llm.input_messages.0.message.content": "Be brief.",
        "llm.input_messages.1.message.content": "Why?",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.contents.0.message_content.text": "Be",
        "llm.output_messages.0.message.contents.1.message_content.text": "cause",
        "llm.finish_reason": "length",
        "llm.token_count.prompt": 1000,
        "llm.token_count.prompt_details.cache_read": 900,
        "llm.token_count.completion": "20",
    },
    "openllmetry": {
        "llm.request.type": "chat",
        "gen_ai.system": "openai",
        "gen_ai.request.model": "house",
        "gen_ai.prompt.0.content": "Be brief.",
        "gen_ai.prompt.1.content": "Why?",
        "gen_ai.completion.0.content": "Because",
        "gen_ai.completion.0.finish_reason": "length",
        "gen_ai.usage.prompt_tokens": 100,  # the cache apart, as Anthropic counts
        "gen_ai.usage.cache_read_input_tokens": 900,
        "gen_ai.usage.completion_tokens": 20.0,
    },
}
GENAI, INFERENCE, LLMETRY = ({"gen_ai.operation.name": "chat"}, chain("LLM"), {"llm.request.type": "chat"})


def read(api, attributes, name="ask", **more):
    send(api, span(trace := new_trace(), 1, 0, name, attributes, **more))
    return item_of(trace), record_of(trace)


def said(*parts, **message):
    return GENAI | {"gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts, **message}])}


@pytest.mark.parametrize("convention", CALLS)
def test_a_call_is_read_graded_and_priced(api, convention):
    api.post("/api/v1/rates/", {"model": "house", "input": "3", "cached_input": "0.3", "output": "0"})
    item, record = read(api, CALLS[convention])

    step = record["steps"][0]
    stop = {"stop_reason": "length", "provider_stop_reason": "length"}
    assert (step["output"], step["llm"]) == ("Because", {"model": "house", "provider": "openai", **USAGE, **stop})
    assert ["Be brief." in str(step["input"][0]), "Why?" in str(step["input"][1])] == [True, True]
    assert (item.reason, item.cost) == ("llm_stop_reason:length", 570_000_000)


@pytest.mark.parametrize(
    "attributes",
    [
        GENAI | {"gen_ai.response.finish_reasons": ["stop"], "gen_ai.usage.output_tokens": 20},
        GENAI | {"gen_ai.output.messages": '[{"role": "assistant", "parts": [{"type": "te'},
        INFERENCE | {"input.value": "Why?", "output.value": "__REDACTED__"},
        INFERENCE | {"input.value": "Why?", "llm.output_messages.0.message.content": "__REDACTED__"},
        LLMETRY | {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.finish_reason": "stop"},
        LLMETRY | {"gen_ai.prompt.0.content": "Why?", "gen_ai.completion.0.finish_reason": "stop"},
        {"traceloop.span.kind": "workflow"},
    ],
)
def test_content_that_was_not_captured_is_not_an_empty_answer(api, attributes):
    item, _ = read(api, attributes | {"papayya.expect_fields": ["summary"]})
    assert (item.outcome, {step.size for step in item.steps.all()}) == ("ok", {None})


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        (call(" "), "empty_string"),
        (said(), "empty_string"),
        (said({"type": "reasoning", "content": "Hmm."}), "empty_string"),
        (said({"type": "blob", "modality": "image"}), ""),
        (said({"type": "refusal", "content": "No."}, finish_reason="stop"), "llm_stop_reason:refusal"),
        (GENAI | {"gen_ai.response.finish_reasons": ["content_filter"]}, "llm_stop_reason:content_filter"),
        (INFERENCE | {"output.value": ""}, "empty_string"),
        (LLMETRY | {"gen_ai.prompt.0.content": "Why?", "gen_ai.completion.0.role": "assistant"}, "empty_string"),
        (LLMETRY | {"llm.response.stop_reason": "max_tokens"}, "llm_stop_reason:length"),
        (call('{"summary": ""}') | {"papayya.expect_fields": "summary"}, "conservation:field:summary"),
        (call("") | {"papayya.allow_empty": True}, ""),
        ({"traceloop.span.kind": "agent", "traceloop.entity.output": "[]"}, "empty_sequence"),
        (call("") | {"gen_ai.operation.name": "invoke_agent"}, "empty_string"),
    ],
)
def test_content_that_was_captured_is_graded(api, attributes, reason):
    assert read(api, attributes)[0].reason == reason


@pytest.mark.parametrize(
    "attributes",
    [
        said({"type": "tool_call", "name": "find", "arguments": {"q": 1}}, finish_reason="tool_call"),
        INFERENCE
        | {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "find"}
        | {"llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": '{"q": 1}'},
        LLMETRY
        | {"gen_ai.completion.0.tool_calls.0.name": "find", "gen_ai.completion.0.tool_calls.0.arguments": '{"q": 1}'},
    ],
)
def test_a_tool_call_is_an_answer(api, attributes):
    item, record = read(api, attributes)
    assert (item.outcome, record["steps"][0]["llm"]["answer"]) == ("ok", [{"name": "find", "arguments": {"q": 1}}])


@pytest.mark.parametrize(
    ("sent", "input", "problem"),
    [
        ('{"args": [{"url": "a"}], "kwargs": {}}', {"url": "a"}, ""),
        ('{"args": [], "kwargs": {"url": "a"}}', {"url": "a"}, ""),
        ('{"args": [1, 2], "kwargs": {}}', {"args": [1, 2], "kwargs": {}}, "lossy"),
        ('{"args": ["a long te', '{"args": ["a long te', "cut"),
    ],
)
def test_a_decorated_functions_arguments_become_an_input_only_when_they_can_be_run_again(api, sent, input, problem):
    item, record = read(api, {"traceloop.span.kind": "workflow", "traceloop.entity.input": sent})
    assert (record["input"], item.input_problem) == (input, problem)


def test_labels_are_those_that_the_sdk_would_give(api):
    trace = new_trace()
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find", "gen_ai.tool.call.result": "[1]"}
    task = {"traceloop.span.kind": "task", "traceloop.entity.name": "fetch"}
    documents = chain("RETRIEVER") | {f"retrieval.documents.{n}.document.id": n for n in range(11)}
    named = [("chat gpt-4o", call()), ("execute_tool find", tool), ("fetch.task", task), ("", documents)]
    named.append(("x", {"papayya.step": "mine"}))
    send(api, span(trace, 1), *(span(trace, 9 - at, 1, *pair) for at, pair in enumerate(named)))

    found = record_of(trace)["steps"]
    assert [step["label"] for step in found] == ["chat", "find", "fetch", "span", "mine", "output"]
    assert (found[1]["output"], found[3]["output"]) == ([1], [{"id": n} for n in range(11)])


def test_an_exception_event_gives_the_error(api):
    exception = {"exception.type": "httpx.ReadTimeout", "exception.message": "slow", "exception.stacktrace": "Trace…"}
    events = [{"name": "exception", "attributes": pairs(exception)}]

    item, record = read(api, GENAI, events=events, status={"code": 2})

    error = {"type": "ReadTimeout", "message": "slow", "category": "timeout", "traceback": "Trace…"}
    assert (item.reason, record["steps"][-1]["error"]) == ("error:ReadTimeout", error)
    assert read(api, GENAI, events=events)[0].outcome == "ok"  # it was recorded, and handled


def test_a_call_with_no_usable_usage_is_not_priced(api):
    item, _ = read(api, call(tokens=(-1, 2**40)))
    assert (item.cost, item.unpriced) == (None, 1)


NAMES = [
    *sorted({name for attributes in CALLS.values() for name in attributes}),
    *("input.value", "output.value", "output.mime_type", "traceloop.entity.input", "papayya.step", "error.type"),
    *("llm.output_messages.0.message", "llm.output_messages.0.message.tool_calls.0", "gen_ai.completion.0.tool_calls"),
    *("ai.prompt", "ai.response.text", "ai.response.toolCalls", "ai.response.finishReason", "ai.model.provider"),
    *(f"langfuse.observation.{name}" for name in ("input", "output", "usage_details", "metadata.finish_reason")),
    *("final_result", "tool_arguments", "gen_ai.usage.total_tokens", "gen_ai.response.id", "tag.tags", "metadata"),
]
DIALECTS = [{"ai.operationId": "ai.generateText.doGenerate"}, {"langfuse.observation.type": "generation"}]
ODD = [
    *(
        {"generations": [[]]},
        {"generations": [1]},
        {"role": "assistant", "content": 1, "tool_calls": [{}]},
        {"input": []},
    ),
    *("", "\x00", "{", "null", 0, -1, 1.5, True, [], [[]], [{}], {}, {"0": 1}, {"args": 1, "kwargs": 1}),
    *([{"parts": 1}], [{"parts": [{"type": []}, {"type": "tool_call"}], "finish_reason": {}}], [{"content": 1}]),
    *({"choices": [1], "model": 1}, {"output": [{}], "object": "response"}, {"usage": {"input_tokens": 1}}),
]


@settings(max_examples=600)
@given(
    st.sampled_from([*CALLS.values(), INFERENCE, *DIALECTS]),
    st.randoms(use_true_random=True),
    st.sampled_from([0, 0, 2]),
)
def test_no_value_of_an_attribute_costs_a_trace(usual, random, code):
    odd = {name: random.choice(ODD) for name in random.sample(NAMES, 6)}
    request = export(span(new_trace(), 1, attributes=usual | odd, status={"code": code}))
    [decoded] = wire.from_json(json.dumps(request).encode())

    record = assembly.assemble(decoded.trace, assembly.by_id([steps.read_span(decoded, Rules())]), Rules())

    assert grade(clean_record(record)).outcome in (["failed"] if code else OUTCOMES[:2])
