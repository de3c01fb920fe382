"""`langsmith_runs.py wrapper|langchain` prints the runs that LangSmith's SDK makes. It sends none of them."""

import json
import sys

import langsmith
import talking


def wrapper():
    import openai
    from langsmith.wrappers import wrap_openai

    return talking.with_openai(wrap_openai(openai.OpenAI(base_url=talking.URL, api_key="none", max_retries=0)))


def langchain():
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    track = tool(talking.track)
    model = ChatOpenAI(model="gpt-4o", base_url=talking.URL, api_key="none", stream_usage=True).bind_tools([track])

    def answer(question, stream):
        messages = [("user", question)]
        while (message := model.invoke(messages, stream=stream)).tool_calls:
            messages += [message, track.invoke(message.tool_calls[0])]
        return message.content

    return answer


class Printer(langsmith.Client):
    """Joins the start and the end of each run, as the service does."""

    runs = {}

    def create_run(self, **run):
        self.runs[str(run["id"])] = run

    def update_run(self, run_id, **changes):
        self.runs[str(run_id)] |= {key: value for key, value in changes.items() if value is not None}


client = Printer(api_url=talking.URL, api_key="none", auto_batch_tracing=False, info={})
answer = langsmith.traceable(globals()[sys.argv[1]](), name="parcels")
with langsmith.tracing_context(enabled=True, client=client):
    for each in talking.conversations():
        about = {"metadata": {"user_id": each["tenant"], "order": each["id"]}, "tags": ["env:prod"]}
        answer(each["question"], each["stream"], langsmith_extra=about)
for run in client.runs.values():
    print(json.dumps(run, default=lambda value: value.model_dump() if hasattr(value, "model_dump") else str(value)))
