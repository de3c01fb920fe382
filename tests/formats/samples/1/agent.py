import papayya


def ask(question):
    return {"text": "When it is capped."}


@papayya.agent(name="keeper", version="v1", steps=["ask"])
def keeper(run, question):
    notes = run.evidence("notes://1", "Honey is ripe when it is capped.")
    reply = run.llm_step("ask", ask)(question)
    return {"answer": run.claim(reply["text"], supports=[(notes, "it is capped")])}
