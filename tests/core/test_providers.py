import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from papayya.core.grading import grade
from papayya.core.providers import is_unread, normal_stop_reason, read_reply, read_stream, read_usage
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


def posted(output, **step):
    """The record of an LLM step whose sender left the reading of its reply to the server."""
    return clean_record({"id": ID, "agent": "a", "steps": [{"label": "ask", "output": output, "llm": {}, **step}]})


def claude(*blocks, stop="end_turn"):
    return {"type": "message", "content": list(blocks), "stop_reason": stop}


def calling(name, arguments):
    return chat(None, "tool_calls", tool_calls=[{"function": {"name": name, "arguments": arguments}}])


def ai(content, **metadata):
    return {"type": "ai", "content": content, "response_metadata": metadata}


TEXT = {"type": "text", "text": "It left on"}
ERROR, LENGTH, FILTER = (f"llm_stop_reason:{word}" for word in ("error", "length", "content_filter"))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"error": {"code": 502, "message": "Bad gateway"}}, ERROR),
        ({"error": {"code": 502}, "choices": None, "id": "gen-1"}, ERROR),
        ({"error": {"code": 502}, "choices": None, "status": 502}, ERROR),
        ({"error": "model is loading"}, ERROR),
        ({"object": "error", "message": "Out of memory", "code": 500}, ERROR),
        ([{"error": {"code": 503, "status": "UNAVAILABLE"}}], ERROR),
        ({"object": "chat.completion", "choices": None}, "empty_none"),
        ({"generation": "It", "generation_token_count": 1, "stop_reason": "length"}, LENGTH),
        ({"inputTextTokenCount": 3, "results": [{"outputText": "", "completionReason": "FINISH"}]}, "empty_string"),
        (chat("It", "sensitive"), FILTER),
        (chat("") | {"choices": [{"message": {"content": "", "images": [{"type": "image_url"}]}}]}, ""),
        (bedrock({"image": {"format": "png"}}), ""),
        (responses({"type": "image_generation_call"}, {"type": "message", "content": [{"text": ""}]}), ""),
        ({"type": "error", "error": {"type": "api_error", "message": "Sorry"}, "request_id": "1"}, ERROR),
        (chat("") | {"choices": [{"message": {"content": "It"}, "error": {"code": 502}}]}, ERROR),
        *((claude(TEXT, stop=word), ERROR) for word in ("schema_enforcement_failed", "server_timeout")),
        *((gemini(TEXT, finish=word), ERROR) for word in ("MALFORMED_RESPONSE", "TOO_MANY_TOOL_CALLS", "OTHER")),
        *((gemini(TEXT, finish=word), FILTER) for word in ("MODEL_ARMOR", "LANGUAGE")),
        (gemini(TEXT, finish="CONTINUATION"), LENGTH),
        *((chat("It", word), ERROR) for word in ("abort", "repetition", "insufficient_system_resource")),
        *((calling("f", arguments), ERROR) for arguments in ('{"a": ', "[1]", "{'a': 1}", '{"a": 1}{"a": 2}')),
        (calling("", "{}"), ERROR),
        (chat("I will look.", "tool_calls"), ERROR),
        (claude(TEXT, stop="tool_use"), ERROR),
        (responses({"type": "function_call", "name": "f", "arguments": "{"}), ERROR),
        (ai("") | {"invalid_tool_calls": [{"name": "f", "args": "{"}]}, ERROR),
        *((calling("f", arguments), "") for arguments in ("", " ", None, "{}")),
        (responses({"type": "custom_tool_call", "name": "sql", "input": "SELECT 1"}), ""),
        (responses({"type": "mcp_approval_request", "name": "f", "arguments": "{}"}), ""),
        (bedrock({"citationsContent": {"content": [{"text": "It left."}], "citations": []}}), ""),
        (claude({"type": "compaction", "content": "So far: a parcel."}, stop="compaction"), ""),
        (ai([{"type": "thinking", "thinking": "Hm."}], stop_reason="end_turn"), "empty_string"),
        (ai("It", done_reason="length"), LENGTH),
        ({"model": "m", "response": "", "done": True, "done_reason": "stop"}, "empty_string"),
        ({"id": "1", "model": "gemini-2.5-pro", "status": "incomplete"}, ERROR),
        ({"result": {"raw": chat("It", "length")}, "seconds": 2}, LENGTH),
        ([chat(""), 2.5], "empty_string"),
        ({"text": "", "finish_reason": "tool_calls", "usage": {"input_tokens": 1}}, ""),
        ({"status": "completed", "model": "gemini-2.5-pro", "summary": "It left."}, ""),
        ({"type": "ai", "content": "", "title": "A paper's subject"}, ""),
        ({"type": "spelling", "error": "teh"}, ""),
    ],
)
def test_a_reply_that_is_posted_whole_is_read_as_the_sdk_reads_it(body, reason):
    assert grade(posted(body)).reason == reason


@pytest.mark.parametrize(
    "thoughts", ["<think>Hm.\n</think>", "\n<thinking>Hm.</thinking>\n", "[THINK]Hm.[/THINK]", "Hm.\n</think>\n\n"]
)
def test_thoughts_are_no_part_of_the_answer(thoughts):
    contract = {"expect_fields": ["summary"]}
    assert grade(posted(chat(thoughts))).reason == grade(posted(chat("<think>Hm, and"))).reason == "empty_string"
    assert grade(posted(chat(thoughts + '{"summary": "x"}'), contract=contract)).ok
    assert grade(posted(chat("Close it with </think>"))).ok


def test_a_stream_must_say_that_it_is_over():
    text, finish, usage = chat_chunks("It left on")
    running = text | {"usage": usage["usage"]}
    ends = {ERROR: ([text], [running], [{"error": {"message": "No."}}]), "": ([text, finish], [text, usage])}
    for reason, streams in ends.items():
        assert [grade(posted(chunks, stream="complete")).reason for chunks in streams] == [reason] * len(streams)
    assert "output_tokens" not in read_stream([running], ended=True)
    assert grade(posted([text], stream="abandoned")).ok


def test_a_stream_of_parts_or_of_calls_with_one_index_is_put_together():
    def chunk(**delta):
        return {"choices": [{"delta": delta}]}

    assert read_stream([chunk(content=[TEXT]), chunk(content=" Monday.")])["answer"] == "It left on Monday."
    calls = [chunk(tool_calls=[{"id": name, "function": {"name": name, "arguments": "{}"}}]) for name in "fg"]
    assert read_stream(calls)["answer"] == [{"name": name, "arguments": {}} for name in "fg"]


@pytest.mark.parametrize(
    ("output", "unread"),
    [
        ({"text": "", "usage": {"input_tokens": 1}}, True),
        ([{"generated_text": ""}], True),
        ({"$papayya": "lossy", "class": "app:Reply", "value": "<Reply>"}, True),
        (chat(""), False),
        ({"raw": chat("It left."), "parsed": 1}, False),
        ("It left.", False),
        ({"model": "Corolla", "usage": "daily"}, False),
    ],
)
def test_a_reply_whose_answer_cannot_be_found_is_unread(output, unread):
    assert is_unread(posted(output)["steps"][0]) == unread
