"""Drift on real changes of model: `python -m tests.benchmarks.drift_outputs`.

It needs the public sample data beside the checkout, in ../shared/data. Rows are stored in file order, with no model.
"""

import json
import sys
from pathlib import Path

from tests.benchmarks.common import finish, target
from tests.benchmarks.drift import scratch_database

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
FAILURES = ("declines", "loops", "one-label", "fences")
SWAPS = (
    ("maths.gpt-4-0314", "maths.gpt-4-0613"),
    ("maths.gpt-4-0613", "maths.gpt-4-0314"),
    ("tasks.text-davinci-001", "tasks.text-davinci-002"),
    ("tasks.text-davinci-002", "tasks.text-davinci-003"),
    ("tasks.text-davinci-003", "tasks.text-davinci-001"),
    ("gsm8k.6b", "gsm8k.175b"),
    ("gsm8k.175b", "gsm8k.6b"),
)


def main():
    if not DATA.is_dir():
        sys.exit(f"The sample data is not in {DATA}.")
    with scratch_database():
        found = {}
        for name in FAILURES:
            rows = rows_of(f"failures/{name}")
            found[name] = follow(name, *([row for row in rows if row["period"] == one] for one in ("before", "after")))
        for names in SWAPS:
            found[names] = follow(" to ".join(names), *(rows_of(f"outputs/{name}") for name in names))
    for name in ("declines", "loops"):
        target(f"the best F1 on {name}", max((f1 for _, f1 in found[name]), default=0), least=0.8)
    target("the delay on one-label", min((at for at, _ in found["one-label"] if at > 0), default=600), most=50)
    target("episodes before any change", sum(at <= 0 for one in found.values() for at, _ in one), most=1)
    finish()


def rows_of(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def follow(name, before, after):
    """Print the episodes that these rows open. Returns the delay and the F1 of each."""
    from papayya.ledger.models import Project
    from recovery.drift.episodes import items_of
    from recovery.drift.scanning import scan
    from recovery.drift.selecting import where_of
    from tests.recovery.drift.support import send

    project, found = Project.objects.create(name=name), []
    send(project, [_record(number, row) for number, row in enumerate([*before, *after], start=1)])
    scan(project)
    bad = {number for number, row in enumerate(after, start=len(before) + 1) if row.get("bad", True)}
    print(f"{name}: {len(before):,} items before and {len(after):,} after, of which {len(bad):,} count as moved")
    for episode in project.episodes.order_by("pk"):
        cohort = set(items_of(episode).values_list("sequence", flat=True))
        delay, f1 = episode.detected_item.sequence - len(before), 2 * len(cohort & bad) / (len(cohort) + len(bad))
        print(f"  at {delay:+5}  {len(cohort):4} items  F1 {f1:.2f}  {episode.state:<6}  {where_of(episode)[:150]}")
        found.append((delay, f1))
    return found


def _record(number, row):
    names = {"id": f"{number:032x}", "agent": "real", "partition_key": row.get("tenant")}
    return names | {"input": row["input"], "output": row["output"]}


if __name__ == "__main__":
    main()
