"""How long 1,000 fixtures take to build and to replay: `python -m tests.benchmarks.repairs`."""

import json
import os
import time
from functools import reduce

from papayya.core.repair import fixtures, judging, schemas, sources, vocabulary
from papayya.core.repair.contracts import Contract
from papayya.core.repair.payload_shapes import shape_of
from replay.repairs import sandbox

FIXTURES = 1_000


def order(number, fields, name, total):
    """The ten notes are null or not by the bits of `number`, so that every payload has a shape of its own."""
    notes = {f"note_{letter}": "text" if number >> bit & 1 else None for bit, letter in enumerate("abcdefghij")}
    groups = {
        f"group_{chr(97 + n)}": {f"field_{k}": "text" for k in "abcdefghi"} | {"on": True} for n in range(fields // 10)
    }
    return {"customer": {name: "Ada"}, "lines": [{"sku": "a", "total": total}] * 2, **notes, **groups}


def timed(work):
    """Its result, its seconds by the clock, and its CPU seconds with those of the child."""
    clock, cpu = time.perf_counter(), sum(os.times()[:4])
    result = work()
    return result, f"{time.perf_counter() - clock:.2f} s ({sum(os.times()[:4]) - cpu:.2f} s of CPU)"


def measure(fields, distinct):
    expected = reduce(schemas.merge, (schemas.schema_of(shape_of(order(n, fields, "name", 5))) for n in (0, 1023)))
    shapes = [json.dumps(shape_of(order(n, fields, "full_name", "5"))) for n in range(distinct)]
    evidence = [fixtures.Evidence(str(n), shapes[n % distinct]) for n in range(FIXTURES)]
    content, building = timed(lambda: fixtures.build(evidence, expected, Contract(), {}))
    operations = sources.derive(content["sources"], [])
    report, replaying = timed(
        lambda: judging.report(
            content, operations, [], sandbox.run(vocabulary.compiled(operations), judging.inputs_of(content))
        )
    )
    assert report["passed"]
    assert report["counts"]["pass"] == FIXTURES
    print(
        f"{FIXTURES:,} fixtures, {fields + 15} values each, {distinct:,} shapes: build {building}, replay {replaying}"
    )


if __name__ == "__main__":
    for fields, distinct in ((20, 1), (20, FIXTURES), (250, 30), (250, FIXTURES)):
        measure(fields, distinct)
