"""Agents inside a web framework and a pool of processes."""

import flask
import openai
import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient

import papayya
from papayya.core.record import output_of
from tests.frameworks.support import ASKED, reason, verified
from tests.sdk.support import labels, python, write


def pieces(order):
    for chunk in openai.OpenAI().chat.completions.create(model="gpt-4o", messages=ASKED, stream=True):
        yield "".join(choice.delta.content or "" for choice in chunk.choices)
    if order == "broken":
        raise LookupError(order)


async def pieces_later(order):
    for piece in pieces(order):
        yield piece


@pytest.mark.parametrize("body", [pieces, pieces_later])
def test_an_item_lasts_until_the_body_of_its_streaming_response_ends(body, provider, sent):
    app = FastAPI()

    @app.get("/orders/{order}")
    @papayya.agent
    async def support(order: str):
        return StreamingResponse(body(order))

    with TestClient(app, raise_server_exceptions=False) as web:
        assert web.get("/orders/A-1").text == provider.text
        web.get("/orders/broken")
        provider.cut = True
        web.get("/orders/A-2")

    good, broken, cut = sent()
    assert [reason(record) for record in (good, broken, cut)] == ["ok", "error:LookupError", "llm_stop_reason:length"]
    assert (labels(good), "".join(output_of(good))) == (["llm", "output"], provider.text)
    assert (verified(support, good).verdict, len(provider.requests)) == ("still_ok", 3)


def test_so_it_does_under_flask(provider, sent):
    app = flask.Flask(__name__)
    app.get("/orders/<order>")(papayya.agent(lambda order: flask.Response(pieces(order)), name="support"))
    provider.cut = True
    assert app.test_client().get("/orders/A-1").text == provider.text
    assert reason(*sent()) == "llm_stop_reason:length"


def test_an_agent_in_a_script_runs_and_is_recorded_under_joblib_and_cloudpickle(tmp_path, wire, provider):
    write(
        tmp_path / "script.py",
        """
        import pickle, subprocess, sys
        import cloudpickle, httpx, joblib

        papayya.instrument()
        URL = sys.argv[1]

        @papayya.step
        def ask(n):
            return httpx.post(URL, json={"model": "m", "messages": []}).status_code + n

        @papayya.agent(version="7")
        def numbered(n):
            return ask(n)

        assert joblib.Parallel(2)(joblib.delayed(numbered)(n) for n in (1, 2)) == [201, 202]
        assert pickle.loads(pickle.dumps(numbered)) is numbered
        code = "import pickle, sys; pickle.load(sys.stdin.buffer)(3)"
        subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(numbered), check=True)
        """,
    )
    assert python("script.py", f"{provider.url}/v1/chat/completions")[::2] == (0, "")
    assert python("-m", "papayya", "spool", "flush").code == 0
    found = {item["input"]: (item["agent_version"], labels(item)) for item in wire.items}
    assert found == dict.fromkeys((1, 2, 3), ("7", ["llm", "ask", "output"]))
