"""From a path that a person typed to the runs that it holds: one directory, a directory of them, or an archive."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from papayya.core.errors import Refused
from papayya.evidence.format import layout
from papayya.evidence.format.folder import Folder

_DEPTH = 4  # how far below the path a run is looked for
_MOST_SEARCHED = 200_000


@contextlib.contextmanager
def runs_at(path: Path) -> Iterator[list[tuple[Path, str]]]:
    """Each run's directory, with the name to show for it. An archive is unpacked into a temporary directory."""
    if path.is_dir():
        yield [(found, str(found)) for found in _find(path, str(path))]
        return
    if not path.is_file():
        raise Refused(f"There is no directory or archive {path}. Check the path.", code="not_a_run")
    if path.name in layout.OWNERS:
        raise Refused(f"{path} is one file of a run. Name its directory, {path.parent}.", code="not_a_run")
    from papayya.evidence.format.archives import unpacked

    with path.open("rb") as stream, unpacked(stream, str(path)) as root:
        found = _find(root, str(path))
        yield [(each, str(path / each.relative_to(root) if len(found) > 1 else path)) for each in found]


@contextlib.contextmanager
def one_run(path: Path) -> Iterator[Folder]:
    with runs_at(path) as found:
        yield _only(found, str(path))


def only_run_in(root: Path, name: str) -> Folder:
    return _only([(found, name) for found in _find(root, name)], name)


def _only(found: list[tuple[Path, str]], name: str) -> Folder:
    if len(found) > 1:
        raise Refused(f"{name} holds {len(found):,} runs. Give one at a time.", code="many_runs")
    return Folder(*found[0])


def _find(root: Path, name: str) -> list[Path]:
    found: list[Path] = []
    pending, searched = [(root, 0)], 0
    while pending:
        folder, depth = pending.pop()
        if (searched := searched + 1) > _MOST_SEARCHED:
            raise Refused(f"{name} holds over {_MOST_SEARCHED:,} directories. Name one nearer to the runs.")
        # Other software writes files with these names too, so one alone counts only where the person pointed.
        if sum(os.path.lexists(folder / file) for file in layout.OWNERS) > bool(depth):
            found.append(folder)
        elif depth < _DEPTH:
            try:
                with os.scandir(folder) as entries:
                    below = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
            except OSError as error:
                raise Refused(f"{folder} cannot be read: {error.strerror}. Make it readable.") from None
            pending += [(folder / child, depth + 1) for child in below if child[0] != "."]
    if not found:
        message = f"{name} holds no sealed run. Name a directory that has {layout.MANIFEST} and {layout.TRACE}."
        raise Refused(message, code="not_a_run")
    return sorted(found)
