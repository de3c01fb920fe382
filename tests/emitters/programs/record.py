"""`record.py PROVIDER` holds the conversations under `papayya.instrument()`."""

import sys

import talking

import papayya

papayya.instrument()
answer = getattr(talking, f"with_{sys.argv[1]}")()


@papayya.agent(name="instrumented")
def assistant(question, stream):
    return answer(question, stream)


for each in talking.conversations():
    given = {"question": each["question"], "stream": each["stream"]}
    assistant.run(given, item_id=each["id"], partition_key=each["tenant"])
assert papayya.flush(100)
