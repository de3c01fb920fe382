"""The SDK in a process of its own, against a real server."""

import json
from decimal import Decimal

from tests.sdk.support import chat, chat_chunks, events, write

SUMMARIZER = """
    import json, os
    from dataclasses import dataclass
    from openai import OpenAI

    client = OpenAI(base_url=os.environ["PROVIDER"], api_key="sk-test")

    @dataclass
    class Doc:
        text: str

    @papayya.llm
    def ask(doc):
        return client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": doc.text}])

    def parse(reply):
        text = reply.choices[0].message.content
        return json.loads(text) if text.startswith("{") else {"summary": ""}

    @papayya.agent
    def summarizer(run, doc):
        return run.step("parse", parse, expect_fields=["summary"])(ask(doc))

    if __name__ == "__main__":
        for name in ("plain", "fenced 1", "fenced 2"):
            summarizer.run(Doc(name), item_id=name, partition_key="acme")
"""


def pulled(server, *options):
    assert server.cli("pull", "--out", "fixtures", *options).code == 0
    documents = [json.loads(path.read_text()) for path in (server.folder / "fixtures").glob("*.json")]
    return {document["item_id"]: document for document in documents}


def test_a_parsing_fix_for_an_openai_agent_is_proved_with_no_provider_call(server, provider):
    def reply(request):
        text = json.dumps({"summary": request["messages"][0]["content"]})
        return chat(f"```json\n{text}\n```" if "fenced" in text else text)

    provider.replies = [reply]
    server.env["PROVIDER"] = provider.url
    assert server.python(write(server.folder / "agent.py", SUMMARIZER)) == (0, "", "")
    assert sorted(pulled(server, "--agent", "summarizer")) == ["fenced 1", "fenced 2"]
    provider.requests.clear()

    assert server.cli("verify", "--recorded", "--json").json["counts"]["still_not_ok"] == 2
    write(server.folder / "agent.py", SUMMARIZER.replace("message.content", "message.content.strip('`json\\n')"))
    proved = server.cli("verify", "--recorded", "--strict", "--json")
    assert (proved.code, proved.json["counts"]["fixed"], provider.requests) == (0, 2, [])


def test_awkward_values_come_back_exactly_and_a_bad_name_costs_no_other_item(server):
    source = r"""
        import sys
        from decimal import Decimal
        VALUES = {
            "nul": {"a\0": "b\0"},
            "spelt": "\\u0000",
            "half": "emoji \ud83d",
            "big": [2**53 + 1, 2**64, 2**64 + 1],
            "tagged": {1: [float("inf"), Decimal("1.0"), {(1, 2)}], "$papayya": b"\xff"},
        }

        @papayya.agent
        def echo(run, value):
            assert repr(value) == repr(VALUES[run.item_id])
            return value

        if __name__ == "__main__":
            echo.run(VALUES["nul"], item_id="nul", partition_key="ac\0me")
            for name, value in VALUES.items():
                echo.run(value, item_id=name)
    """
    said = server.python(write(server.folder / "agent.py", source)).err
    assert "partition_key holds the character U+0000" in said
    assert "lost 1 record" in said
    assert pulled(server, "--outcome", "any")["big"]["recorded_output"] == [2**53 + 1, 2**64, 2**64 + 1]
    assert server.cli("verify", "--json").json["counts"]["still_ok"] == 5


def test_every_attempt_is_priced_and_a_stream_with_no_usage_is_not(server, provider):
    source = """
        import os
        from openai import OpenAI
        create = OpenAI(base_url=os.environ["PROVIDER"], api_key="sk-test").chat.completions.create

        @papayya.agent
        def agent(run, calls, stream):
            for _ in range(calls):
                list(run.llm_step("ask", create)(model="gpt-4o", messages=[], stream=stream))
            return "done"

        for name, calls in [("filtered", 1), ("three", 3), ("usage", 1), ("no usage", 1)]:
            agent.run({"calls": calls, "stream": "usage" in name}, item_id=name)
    """
    streams = [events(chat_chunks("a")), events(chat_chunks("a", usage=False))]
    provider.replies = [chat("text", "content_filter"), chat("bad"), chat("bad"), chat("good"), *streams]
    server.env["PROVIDER"] = provider.url
    assert server.python(write(server.folder / "agent.py", source)) == (0, "", "")
    found = {name: document["papayya"] for name, document in pulled(server, "--outcome", "any").items()}
    one = Decimal(found["filtered"]["cost_usd"])
    assert (found["filtered"]["reason"], one > 0) == ("llm_stop_reason:content_filter", True)
    assert [Decimal(found[name]["cost_usd"]) for name in ("three", "usage")] == [3 * one, one]
    assert found["no usage"]["cost_usd"] is None


def test_a_spool_that_is_sent_twice_is_stored_once(server):
    write(server.folder / "app.py", "papayya.agent(len).run('abc', item_id='only')")
    assert "401" in server.python("app.py", env=server.env | {"PAPAYYA_API_KEY": "cpk_revoked"}).err
    [file] = (server.folder / ".papayya" / "spool").glob("*.jsonl")
    content = file.read_bytes()
    for _ in range(2):
        file.write_bytes(content + b'{"cut off\n')
        flushed = server.cli("spool", "flush", "--json").json
        assert (flushed["sent"]["items"], flushed["refused"], flushed["remaining"]["items"]) == (1, 1, 0)
    assert server.cli("pull", "--outcome", "any", "--dry-run", "--json").json["total"] == 1


def test_deployed_code_is_another_version_only_once_it_has_changed(server):
    write(server.folder / "agent.py", "agent = papayya.agent(lambda text: text, name='echo')")
    (server.folder.parent / "inputs.jsonl").write_text('{"input": ""}')
    assert server.cli("deploy").code == 0
    server.cli("run", server.folder.parent / "inputs.jsonl", "--agent", "echo")
    pulled(server)
    assert not server.cli("verify", "--json").json["results"][0]["version_shift"]
    write(server.folder / "agent.py", "agent = papayya.agent(lambda text: text or 'none', name='echo')")
    assert server.cli("verify", "--json").json["results"][0]["version_shift"]
