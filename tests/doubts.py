import random
import uuid

from papayya.core.doubts.examining import doubt_about, examine, sameness
from papayya.core.doubts.profiles import profile_of
from papayya.core.grading import grade
from papayya.core.validation import clean_record


def false_doubts(rows, seed):
    """Half of a model's outputs are the healthy ones. The others are the fix, twenty at a time, for blank answers."""
    records = [
        clean_record({"id": str(uuid.uuid4()), "agent": "a", "input": row["input"], "output": row["output"]})
        for row in rows
    ]
    random.Random(seed).shuffle(records)
    healthy, fixes = records[: len(records) // 2][:300], records[len(records) // 2 :]
    profile, doubted = profile_of("summarizer", healthy, ["output"]), 0
    for start in range(0, len(fixes), 20):
        examined = [
            examine(profile, fix, grade(fix), fix | {"steps": [{"label": "output", "output": ""}]})
            for fix in fixes[start : start + 20]
        ]
        same = sameness(examined)
        doubted += sum(bool(each.doubt or doubt_about(each.likenesses, same)) for each in examined)
    return doubted / len(fixes)
