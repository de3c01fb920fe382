"""A re-drive that lacks the earlier turns of its source's conversation recovers nothing."""

import pytest

import papayya
from tests.replay.releases.test_reuse import redrive

EARLIER = [{"role": "user", "content": "Where is my parcel?"}, {"role": "assistant", "content": "Which order?"}]
LATEST = [{"role": "user", "content": "It is A-1."}]


def agent(history, answer):
    return lambda: papayya.llm(lambda messages: answer)(history + LATEST)


@pytest.mark.parametrize(("history", "verdict"), [([], "needs_review"), (EARLIER, "recovered")])
def test_the_redrive_needs_the_history_that_its_source_had(history, verdict, project):
    assert redrive(project, agent(EARLIER, ""), agent(history, "It left.")).verdict == verdict


def test_turns_that_the_item_made_itself_are_no_history(project):
    def drafting(prompt, draft, final):
        def agent():
            messages = [{"role": "user", "content": prompt}]
            first = papayya.llm(lambda messages: draft)(messages)
            return papayya.llm(lambda messages: final)([*messages, {"role": "assistant", "content": first}, *LATEST])

        return agent

    assert (
        redrive(project, drafting("Draft it.", "One.", ""), drafting("Write it.", "Two.", "Done.")).verdict
        == "recovered"
    )
