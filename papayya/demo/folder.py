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
GOOD, BUGGY, FIXED = "v1/agent.py", "v2/agent.py", "v3/agent.py"

# Each version is `agent.py` with this one line changed.
SUMMARY_LINE = {
    GOOD: 'summary = " ".join(paragraph.split()[:20])',
    BUGGY: 'summary = paragraph[: paragraph.find(".") + 1]',
    FIXED: 'summary = paragraph[: paragraph.find(".") + 1] or paragraph',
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
    return rows
