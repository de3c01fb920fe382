"""A long conversation, in which every model call resends the history."""

import random
import string
import uuid
from itertools import accumulate

_rng = random.Random(0)
_WORDS = ["".join(_rng.choices(string.ascii_lowercase, k=_rng.randint(2, 9))) for _ in range(5_000)]
_SHARES = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def prose(seed, size):
    """Made-up words, as unevenly frequent as real ones, so that it compresses about as well as English."""
    return " ".join(random.Random(seed).choices(_WORDS, cum_weights=_SHARES, k=size // 3))[:size]


def turns(n, calls):
    """Each call's messages and its reply: a 6 KB prompt, and 3 KB more at every turn."""
    messages = [{"role": "system", "content": prose("prompt", 6_000)}]
    for turn in range(calls):
        messages.append({"role": "user", "content": prose(f"{n} asks {turn}", 1_500)})
        reply = prose(f"{n} answers {turn}", 1_500)
        yield list(messages), reply
        messages.append({"role": "assistant", "content": reply})


def conversation(n=0, calls=30, **fields):
    steps = [
        {"label": "chat", "key": str(turn), "input": {"messages": messages}, "output": reply, "llm": {"model": "m"}}
        for turn, (messages, reply) in enumerate(turns(n, calls))
    ]
    names = {"id": str(uuid.uuid4()), "agent": "chat", "item_id": f"chat-{n}"}
    return names | {"input": n, "steps": steps, "output": steps[-1]["output"]} | fields
