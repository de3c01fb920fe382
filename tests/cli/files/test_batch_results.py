import json

from anthropic.types.messages import MessageBatchIndividualResponse
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from papayya.core.record import error_of, output_of
from papayya.ledger.models import ItemRecord
from tests.cli.files.support import jsonl, save


def asking(id):
    return {"model": "asked-for", "messages": [{"role": "user", "content": f"Question {id}"}]}


def openai_result(id, body, status=200):
    response = {"status_code": status, "request_id": "req_1", "body": body}
    return {"id": f"batch_req_{id}", "custom_id": id, "response": response, "error": None}


def completion(*texts, finish="stop"):
    choices = [
        {"index": at, "finish_reason": finish, "message": {"role": "assistant", "content": text}}
        for at, text in enumerate(texts)
    ]
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
    body = {"id": "c", "object": "chat.completion", "created": 1786631400, "model": "gpt-4o", "usage": usage}
    return ChatCompletion.model_validate(body | {"choices": choices}).to_dict()


def response(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"id": "m", "type": "message", "role": "assistant", "status": "completed", "content": content}
    body = {"id": "r", "object": "response", "created_at": 1786631400, "model": "gpt-4o", "status": "completed"}
    settings = {"parallel_tool_calls": False, "tool_choice": "auto", "tools": []}
    return Response.model_validate(body | settings | {"output": [message]}).to_dict()


def anthropic_result(id, **result):
    return MessageBatchIndividualResponse.model_validate({"custom_id": id, "result": result}).to_dict()


def message(text, stop):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 5}
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "usage": usage}
    return body | {"content": [{"type": "text", "text": text}], "stop_reason": stop}


def imported():
    return {row.item.item_id: (row.item, row.load()) for row in ItemRecord.objects.select_related("item")}


def test_openai_results_join_their_requests_in_any_order(cli):
    requests = [
        {"custom_id": id, "method": "POST", "url": "/v1/chat/completions", "body": asking(id)} for id in "abcdefgh"
    ]
    limited = {"error": {"message": "Slow down", "type": "tokens", "param": None, "code": "rate_limit_exceeded"}}
    results = jsonl(
        openai_result("c", completion("Cut sh", finish="length")),
        openai_result("a", completion("Fine")),
        openai_result("b", response("")),
        openai_result("d", limited, 429),
        {
            "id": "batch_req_e",
            "custom_id": "e",
            "response": None,
            "error": {"code": "batch_expired", "message": "Late"},
        },
        openai_result("f", completion("One", "Two")),
    )

    result = cli("import", save("out", results), "--agent", "a", "--requests", save("in", jsonl(*requests)), "--json")

    items = imported()
    assert {id: item.reason for id, (item, _) in items.items()} == {
        "a": "",
        "b": "empty_string",
        "c": "llm_stop_reason:length",
        "d": "error:rate_limit_exceeded",
        "e": "error:batch_expired",
        "f": "",
    }
    assert all(record["input"] == asking(id) for id, (_, record) in items.items())
    item, record = items["a"]
    assert (output_of(record), item.model, record["created_at"]) == ("Fine", "gpt-4o", "2026-08-13T14:30:00Z")
    assert record["steps"][-1]["llm"]["input_tokens"] == 20
    assert [error_of(items[id][1])["category"] for id in "de"] == ["rate_limit", "timeout"]
    assert output_of(items["f"][1]) == completion("One", "Two")
    assert (result.json["unanswered"], "no result for 2 requests" in result.err) == (2, True)


def test_anthropic_results_join_the_body_that_made_the_batch(cli):
    requests = json.dumps({"requests": [{"custom_id": id, "params": asking(id)} for id in "abcde"]}, indent=2)
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
    results = jsonl(
        anthropic_result("b", type="succeeded", message=message("Cut sh", "max_tokens")),
        anthropic_result("a", type="succeeded", message=message("Fine", "end_turn")),
        anthropic_result("c", type="errored", error=overloaded),
        anthropic_result("d", type="expired"),
        anthropic_result("e", type="canceled"),
    )

    assert cli("import", save("out", results), "--agent", "a", "--requests", save("in.json", requests)).code == 0

    items = imported()
    reasons = ["", "llm_stop_reason:length", "error:overloaded_error", "error:expired", "error:canceled"]
    assert [items[id][0].reason for id in "abcde"] == reasons
    assert (items["a"][1]["input"], output_of(items["a"][1])) == (asking("a"), "Fine")
    assert items["a"][1]["steps"][-1]["llm"]["input_tokens"] == 1000
    assert (items["c"][0].model, error_of(items["c"][1])["category"]) == ("asked-for", "provider")


def test_files_that_do_not_belong_together_are_named(offline_cli):
    results = save("out", jsonl(openai_result("a", completion("Fine"))))
    request = {"custom_id": "b", "body": asking("b")}
    other, twice, plain = save("other", jsonl(request)), save("twice", jsonl(request, request)), save("p", "output\nx")

    def said(file, *options):
        result = offline_cli("import", file, "--agent", "a", "--dry-run", *options)
        return result.out + result.err

    assert "import again with --requests FILE" in said(results)
    assert 'other has no request "a"' in said(results, "--requests", other)
    assert 'Line 2 of twice: The custom_id "b" is used twice' in said(results, "--requests", twice)
    assert "Give the batch's request file" in said(other, "--requests", results)
    assert "holds a batch's requests" in said(other)
    assert "Leave out --requests" in said(plain, "--requests", other)
