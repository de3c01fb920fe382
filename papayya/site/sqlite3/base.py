"""A writer that SQLite turns away sleeps and tries again, so a busy import could keep a small write out for seconds.
Within a process, transactions therefore wait in line. SQLite's own lock still decides who may write."""

from __future__ import annotations

import os
import threading
from collections import defaultdict, deque
from typing import Any

from django.db.backends.sqlite3 import base

_LONGEST_WAIT = 30  # then it is left to SQLite, which has a timeout of its own


class _Line:
    def __init__(self) -> None:
        self._moved = threading.Condition()
        self._writers: deque[object] = deque()

    def join(self, writer: object) -> None:
        with self._moved:
            self._writers.append(writer)
            self._moved.wait_for(lambda: self._writers[0] is writer, _LONGEST_WAIT)

    def leave(self, writer: object) -> None:
        with self._moved:
            if writer in self._writers:
                self._writers.remove(writer)
                self._moved.notify_all()


_lines: dict[str, _Line] = defaultdict(_Line)  # by file
os.register_at_fork(after_in_child=_lines.clear)


class DatabaseWrapper(base.DatabaseWrapper):
    @property
    def _line(self) -> _Line:
        return _lines[str(self.settings_dict["NAME"])]

    def _start_transaction_under_autocommit(self) -> None:
        try:
            self._line.join(self)
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._line.leave(self)
            raise

    def _commit(self) -> Any:
        return self._ending(super()._commit)  # type: ignore[misc]

    def _rollback(self) -> Any:
        return self._ending(super()._rollback)  # type: ignore[misc]

    def _close(self) -> Any:
        return self._ending(super()._close)  # type: ignore[misc]

    def _ending(self, end: Any) -> Any:
        try:
            return end()
        finally:
            self._line.leave(self)
