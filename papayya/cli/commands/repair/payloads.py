"""Files of payloads, reduced to observations on this machine. No value of theirs is sent."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from papayya.cli.files.formats.source import open_source
from papayya.cli.files.reader import read_values
from papayya.core import jsontext, limits
from papayya.core.errors import Refused
from papayya.core.repair.contracts import Contract
from papayya.core.repair.payload_shapes import shape_of

MOST_PAYLOADS = 100_000
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BATCH_BYTES = 8 * limits.MIB

Observation = dict[str, Any]


def observations_in(paths: Sequence[Path], contract: Contract, **given: Any) -> list[Observation]:
    """All are read before any is sent, so a bad line costs nothing. `given` goes into each."""
    found: list[Observation] = []
    shapes: dict[str, Any] = {}
    for path in _files(paths):
        file = uuid.uuid5(_identity(path), str(given))
        for number, (line, payload) in enumerate(read_values(path)):
            try:
                shape = shape_of(payload, contract.data_paths)
            except Refused as error:
                raise Refused(f"Line {line} of {path}: {error.message}", code=error.code) from None
            if len(found) == MOST_PAYLOADS:
                raise Refused(f"There are over {MOST_PAYLOADS:,} payloads. Observe fewer at once.", code="too_large")
            found.append(
                {"id": str(uuid.uuid5(file, str(number))), "shape": shapes.setdefault(jsontext.dumps(shape), shape)}
                | {"object_type": contract.object_type_of(payload)}
                | {name: value for name, value in given.items() if value is not None}
            )
    return found


def batches(observations: list[Observation]) -> Iterator[list[Observation]]:
    start = size = 0
    for end, observation in enumerate(observations, 1):
        size += len(jsontext.dumps(observation))
        if end - start == limits.BATCH_ITEMS or size > _BATCH_BYTES or end == len(observations):
            yield observations[start:end]
            start, size = end, 0


def read_document(path: Path) -> Any:
    """A file that holds one JSON value."""
    with open_source(path) as source, source.text() as text:
        body = text.read(limits.VALUE_BYTES + 1)
    if len(body) > limits.VALUE_BYTES:
        raise Refused(f"{path} is over {limits.VALUE_BYTES // limits.MIB} MiB. Check that it is the right file.")
    try:
        document = jsontext.loads(body.lstrip("\ufeff"))
    except Refused as error:
        raise Refused(f"{path}: {error.message}", code=error.code) from None
    if type(document) not in (dict, list):
        raise Refused(f"{path} holds neither an object nor a list. Check that it is the right file.")
    return document


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        inside = [file for file in path.iterdir() if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
        if not (inside := sorted(file for file in inside if not file.name.startswith("."))):
            raise Refused(f"{path} holds no .json or .jsonl file.")
        yield from inside


def _identity(path: Path) -> uuid.UUID:
    """The same for a file that has not changed. A hash of its content could give away a short value."""
    if not path.is_file():
        return uuid.uuid4()
    stat = path.stat()
    return uuid.uuid5(uuid.NAMESPACE_URL, ascii((str(path.resolve()), stat.st_size, stat.st_mtime_ns)))
