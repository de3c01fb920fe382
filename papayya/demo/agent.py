"""Summarises a docstring. It calls no model, so it needs no key; yours would call one in `summarize`."""

import papayya


def first_paragraph(text: str) -> str:
    return " ".join(text.split("\n\n")[0].split())


def summarize(paragraph: str) -> dict[str, str]:
    summary = " ".join(paragraph.split()[:20])
    return {"summary": summary}


@papayya.agent(name="summarizer")
def summarizer(run: papayya.Run, text: str) -> dict[str, str]:
    paragraph = run.step("extract", first_paragraph)(text)
    return run.step("summarize", summarize)(paragraph)
