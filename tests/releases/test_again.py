import pytest

from replay.releases.again import preview_again
from signals.recording import record_signal
from tests.releases.support import GOOD, bad_items, deploy, execute, start

BETTER = {"output": {"summary": "Better."}}


@pytest.mark.parametrize(
    ("result", "verdict"), [(GOOD, "still_not_ok"), (BETTER, "recovered"), ({"output": "Other."}, "needs_review")]
)
def test_again_takes_the_original_of_a_redrive_that_was_flagged_since(project, result, verdict):
    deploy(project)
    complained, _content = bad_items(project, 2)
    first = start(project)
    execute(GOOD)
    signal = {"item_id": complained.item_id, "agent": "summarizer", "partition_key": complained.tenant or None}
    record_signal(project, signal | {"verdict": "corrected", "corrected_output": BETTER["output"]}, actor="tests")

    second = start(project, preview_again(first, actor="tests"))
    execute(result)

    assert list(second.members.values_list("source", "verdict")) == [(complained.pk, verdict)]
