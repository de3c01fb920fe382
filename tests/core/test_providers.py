import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from papayya.core.grading import grade
from papayya.core.providers import normal_stop_reason, read_reply, read_stream, read_usage
from papayya.core.validation import clean_record
from tests.sdk.support import chat, chat_chunks

ID = "00000000-0000-0000-0000-000000000001"


def graded(llm):
    return grade(clean_record({"id": ID, "agent": "a", "steps": [{"label": "ask", "output": {"x": 1}, "llm": llm}]}))


def test_the_public_sample_bodies_agree_with_what_is_expected_of_them(shared_data):
    expected = json.loads((shared_data / "providers" / "expected.json").read_text())["files"]
    assert len(expected) == 18
    for name, wanted in expected.items():
        llm = read_reply(json.loads((shared_data / "providers" / name).read_text()))
        found = [llm.get(key) for key in ("model", "input_tokens", "cached_tokens", "provider_stop_reason")]
        assert found == [wanted[k] for k in ("model", "input_tokens_including_cache", "cached_tokens", "stop_reason")]
        assert llm["output_tokens"] == (wanted["output_tokens"] or 0) + wanted.get("thinking_tokens", 0), name
        assert (graded(llm).outcome == "degraded") == wanted["degraded"], name


def responses(*output, status="completed", **more):
    return {"object": "response", "model": "m", "status": status, "output": list(output), **more}


def message(*parts):
    return {"type": "message", "content": list(parts)}


def gemini(*parts, finish="STOP"):
    return {"candidates": [{"content": {"parts": list(parts)}, "finishReason": finish}], "modelVersion": "m"}


def bedrock(*blocks, stop="end_turn"):
    return {"output": {"message": {"content": list(blocks)}}, "stopReason": stop}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (chat("fine"), ""),
        (chat("cut", "length"), "llm_stop_reason:length"),
        (chat("some text", "content_filter"), "llm_stop_reason:content_filter"),
        (chat(None, refusal="No."), "llm_stop_reason:refusal"),
        (chat(" \n"), "empty_string"),
        (chat(None), "empty_none"),
        (chat("") | {"choices": []}, "empty_none"),
        (chat(None, "stop", tool_calls=[{"function": {"name": "f", "arguments": "{}"}}]), ""),
        (chat(None, "length", tool_calls=[{"function": {"name": "f", "arguments": '{"a'}}]), "llm_stop_reason:length"),
        (responses(message({"type": "refusal", "refusal": "No."})), "llm_stop_reason:refusal"),
        (responses(status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "llm_stop_reason:length"),
        (responses(status="failed"), "llm_stop_reason:error"),
        (responses({"type": "reasoning"}), "empty_string"),
        (responses({"type": "function_call", "name": "f", "arguments": "{}"}), ""),
        (message({"type": "thinking", "thinking": "…"}) | {"stop_reason": "end_turn"}, "empty_string"),
        (message() | {"stop_reason": "refusal"}, "llm_stop_reason:refusal"),
        (message({"type": "tool_use", "name": "f", "input": {}}) | {"stop_reason": "tool_use"}, ""),
        (gemini({"text": "…", "thought": True}), "empty_string"),
        (gemini({"functionCall": {"name": "f", "args": {}}}), ""),
        (gemini(finish="MALFORMED_FUNCTION_CALL"), "llm_stop_reason:error"),
        ({"promptFeedback": {"blockReason": "OTHER"}}, "llm_stop_reason:content_filter"),
        (bedrock({"text": "Blocked."}, stop="guardrail_intervened"), "llm_stop_reason:content_filter"),
        (bedrock({"toolUse": {"name": "f", "input": {}}}, stop="tool_use"), ""),
        ({"object": "list", "data": [{"embedding": [0.0] * 8}], "usage": {"prompt_tokens": 3}}, "degenerate_embedding"),
    ],
)
def test_a_reply_is_graded_by_its_answer_and_its_stop_reason(body, reason):
    assert graded(read_reply(body)).reason == reason


def test_facts_describe_the_answer_and_not_the_envelope():
    facts = graded(read_reply(chat('```json\n{"summary": "", "title": "four"}\n```'))).steps[0]
    assert (facts.paths, facts.size) == ({"summary": "blank", "title": "filled"}, 4)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1000, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 900}},
        {"input_tokens": 1000, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 900}},
        {"input_tokens": 100, "output_tokens": 7, "cache_read_input_tokens": 900},
        {"prompt_tokens": 1000, "completion_tokens": 7, "cache_read_input_tokens": 900},
        {"inputTokens": 100, "outputTokens": 7, "cacheReadInputTokens": 900},
        {"promptTokenCount": 1000, "candidatesTokenCount": 7, "cachedContentTokenCount": 900},
        {"input_tokens": "1000", "output_tokens": 7.0, "cached_tokens": 900},
    ],
)
def test_every_form_of_usage_gives_the_same_counts(usage):
    assert read_usage(usage) == {"input_tokens": 1000, "cached_tokens": 900, "output_tokens": 7}


def test_gemini_reads_the_same_in_its_python_spelling():
    body = gemini({"text": "hi"}) | {"usageMetadata": {"promptTokenCount": 3, "thoughtsTokenCount": 2}}
    snake = json.loads(re.sub(r"(?<=[a-z])[A-Z]", lambda found: f"_{found[0].lower()}", json.dumps(body)))
    assert read_reply(snake) == read_reply(body)
    assert read_reply(body)["reasoning_tokens"] == read_reply(body)["output_tokens"] == 2


def test_stop_words_are_read_in_any_case():
    words = ["MAX_TOKENS", "FinishReason.SAFETY", "tool-calls", "end_turn", "new_word"]
    assert list(map(normal_stop_reason, words)) == ["length", "content_filter", "tool_call", "stop", "other"]


@pytest.mark.parametrize("value", ["text", {"choices": ["a"]}, {"candidates": [{"name": "x"}]}, {"usage": "daily"}])
def test_somebodys_own_data_is_not_taken_for_a_reply(value):
    assert read_reply(value) is None


def test_a_stream_reads_as_the_whole_reply_does():
    assert read_stream(chat_chunks("a", "b", finish="length")) == read_reply(chat("ab", "length"))
    assert "input_tokens" not in read_stream(chat_chunks("a", usage=False))
    usage = {"usageMetadata": {"promptTokenCount": 3, "candidatesTokenCount": 2}}
    whole = gemini({"text": "ab"}) | usage
    assert read_stream([gemini({"text": "a"}, finish=None), gemini({"text": "b"}) | usage]) == read_reply(whole)
    pieces = [{"contentBlockDelta": {"delta": {"text": text}}} for text in "ab"]
    usage = {"usage": {"inputTokens": 3, "outputTokens": 2}}
    ending = [{"messageStop": {"stopReason": "max_tokens"}}, {"metadata": usage}]
    assert read_stream(pieces + ending) == read_reply(bedrock({"text": "ab"}, stop="max_tokens") | usage)


def test_a_tool_call_is_put_together_from_its_pieces():
    parts = [{"name": "f", "arguments": '{"a"'}, {"arguments": ": 1}"}]
    chunks = [{"choices": [{"delta": {"tool_calls": [{"index": 0, "function": part}]}}]} for part in parts]
    assert read_stream(chunks)["answer"] == [{"name": "f", "arguments": {"a": 1}}]


WORDS = """choices message content usage model object response output status type candidates parts finishReason delta
stopReason stop_reason tool_calls function text data list message_start content_block_start response.created index
prompt_tokens input_tokens usageMetadata contentBlockDelta contentBlockStart toolUse refusal function_call"""
word = st.sampled_from(WORDS.split())
anything = st.recursive(
    st.none() | st.integers() | word,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(word, inner, max_size=4),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(word, anything, min_size=3), max_size=3))
def test_a_malformed_reply_gives_a_storable_step_or_none(bodies):
    for llm in filter(None, [*map(read_reply, bodies), read_stream(bodies)]):
        assert graded(llm).outcome in ("ok", "degraded")
