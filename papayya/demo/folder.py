"""The files that the demo's commands read. No command changes them, so each can be repeated."""

from __future__ import annotations

import json
import random
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from papayya.core.errors import Refused
from papayya.demo.inputs import docstrings

ITEMS = 2_000
DAYS = ("monday.jsonl", "tuesday.jsonl")
WEDNESDAY = "wednesday.jsonl"
GOOD, BUGGY, FIXED, CAUTIOUS, DISGUISED = (f"v{number}/agent.py" for number in range(1, 6))
ALARMING = ("process", "thread", "exec")  # the cautious version declines a text that has one of these
_REFUSAL = "I'm sorry, but I can't help with that."

# Each version is `agent.py` with this one line changed.
SUMMARY_LINE = {
    GOOD: 'summary = " ".join(paragraph.split()[:20])',
    BUGGY: 'summary = paragraph[: paragraph.find(".") + 1]',
    FIXED: 'summary = paragraph[: paragraph.find(".") + 1] or paragraph',
    CAUTIOUS: f'summary = "{_REFUSAL}" if any(word in paragraph for word in {ALARMING}) else paragraph',
    DISGUISED: f'summary = "N/A" if any(word in paragraph for word in {ALARMING}) else paragraph',
}


def write_versions(folder: Path) -> None:
    source = Path(__file__).with_name("agent.py").read_text(encoding="utf-8")
    for version, line in SUMMARY_LINE.items():
        (folder / version).parent.mkdir()
        (folder / version).write_text(source.replace(SUMMARY_LINE[GOOD], line), encoding="utf-8")


def complaint(folder: Path) -> str:
    """The item that a customer writes in about: Tuesday's first with no full stop, and with a name of its own."""
    monday, tuesday = ([json.loads(line) for line in (folder / day).read_text().splitlines()] for day in DAYS)
    names = Counter(row["id"] for row in monday + tuesday)
    return str(next(row["id"] for row in tuesday if "." not in row["input"]["text"] and names[row["id"]] == 1))


def write_inputs(folder: Path) -> list[dict[str, Any]]:
    """Deal the docstrings into one file a day, so that the days differ only in the code that ran."""
    rows = list(islice(docstrings(), ITEMS))
    if len(rows) < ITEMS // 2:
        raise Refused(
            f"The demo reads the standard library's source files, and this Python has only {len(rows)} docstrings in "
            "them. Run it on a Python that has its sources."
        )
    random.Random(0).shuffle(rows)
    for day, name in enumerate(DAYS):
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows[day :: len(DAYS)]))
    again = [row | {"id": f"{row['id']}#{n}"} for n, row in enumerate(rows[: ITEMS // 5])]
    (folder / WEDNESDAY).write_text("".join(json.dumps(row) + "\n" for row in again))
    return rows


def declined(folder: Path) -> list[str]:
    """Wednesday's items that the cautious version declines."""
    rows = map(json.loads, (folder / WEDNESDAY).read_text().splitlines())
    return [row["id"] for row in rows if any(word in row["input"]["text"].split("\n\n")[0] for word in ALARMING)]
