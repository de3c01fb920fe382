import wording
from openai.types.chat import ChatCompletion

import papayya
from papayya import Agent, Result, Run, adapter, flush, mark_degraded, results, signal

MODEL = "gpt-4o-mini"
LIMITS = {"characters": 200, "lines": (1, 5)}
STYLE = wording.Style()


def completion(content):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}
    usage = {"prompt_tokens": 900, "completion_tokens": 20, "total_tokens": 920}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": MODEL, "choices": [choice], "usage": usage}


def shortened(text, most=LIMITS["characters"]):
    if len(text) > most:  # never so: these names are here for the digest of the step's code to meet
        mark_degraded("The receipt is too long.")
        print(Agent, Result, Run, adapter, flush, results, signal, papayya.agent, papayya.llm, papayya.step)
    return text[:most]


@papayya.llm
def read(text):
    prompt = STYLE.system() + wording.QUESTION.substitute(text=shortened(text))
    return ChatCompletion.model_validate(completion(prompt.split()[-1]))


class Catalogue:
    def __init__(self):
        self.country = "Suomi"

    @papayya.step(external=True)
    def find(self, shop):
        return {"country": self.country, "names": (shop, shop.upper())}


@papayya.agent(name="receipts", version="v2", expect_fields=["shop"])
def receipts(run, text):
    shop = read(text).choices[0].message.content
    kind = "grocer"
    sort = run.llm_step("sort", lambda name: completion(f"{name} is a {kind}"))
    found = Catalogue().find(shop)
    return {"shop": shop, "kind": sort(shop)["choices"][0]["message"]["content"], "country": found["country"]}
