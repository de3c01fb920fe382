"""How well content is judged on real outputs: `python -m tests.benchmarks.content FOLDER`.

FOLDER has `outputs/*.jsonl` of healthy outputs, and `failures/*.jsonl` whose rows also say whether they are `bad`.
"""

import json
import random
import statistics
import sys
import uuid
from collections import Counter
from pathlib import Path

from papayya.core.traits import TRAITS, traits_of
from papayya.core.traits.inputs import Input
from tests.benchmarks import servers
from tests.benchmarks.common import finish, target
from tests.doubts import false_doubts


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def best_f1s(served, agent, rows, examples=15):
    """From each of some bad items: the F1 of the best of the first five proposals."""
    records = [
        {
            "id": str(uuid.uuid4()),
            "agent": agent,
            "item_id": f"{agent}-{n}",
            "input": row["input"],
            "output": row["output"],
        }
        for n, row in enumerate(rows)
    ]
    served.ingest(records)
    bad = {record["item_id"] for record, row in zip(records, rows, strict=True) if row["bad"]}
    for example in random.Random(0).sample(sorted(bad), min(examples, len(bad))):
        scores = [0]
        for proposal in served.post("probes/", like=example)["proposals"][:5]:
            selected = {
                item["item_id"] for item in served.get("items/", probe=proposal["probe"], limit=1000)["results"]
            }
            scores.append(2 * len(bad & selected) / (len(bad) + proposal["count"]))
        yield max(scores)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    healthy = {path.stem: rows_of(path) for path in sorted(folder.glob("outputs/*.jsonl"))}
    every = [row for rows in healthy.values() for row in rows]
    fired = Counter(trait for row in every for trait in traits_of(row["output"], Input(row["input"])))
    print(f"Of {len(every):,} outputs: " + ", ".join(f"{trait} {fired[trait]}" for trait in TRAITS))
    for name, rows in healthy.items():
        target(f"false doubts in % on {name}", 100 * statistics.mean(false_doubts(rows, n) for n in range(5)), most=2)
    with servers.up(PAPAYYA_DRIFT_SCAN_SECONDS=3600) as served:
        for name in ("declines", "fences", "loops"):
            scores = best_f1s(served, name, rows_of(folder / "failures" / f"{name}.jsonl"))
            target(f"median F1 on {name}", statistics.median(scores), least=0.9)
    finish()
