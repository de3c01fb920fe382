import json
import os
import threading
from typing import NamedTuple

import pytest
from django.db import connection

MARKER = "only-the-owner-may-see-this"

needs_postgres = pytest.mark.skipif(
    not os.environ.get("DATABASE_URL", "").startswith("postgres"),
    reason="needs PostgreSQL: set DATABASE_URL",
)


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def race(*calls):
    """Run each call on a thread and connection of its own. Returns their results, or what they raised."""
    results = [None] * len(calls)

    def attempt(index):
        try:
            results[index] = calls[index]()
        except Exception as error:
            results[index] = error
        finally:
            connection.close()

    threads = [threading.Thread(target=attempt, args=(index,)) for index in range(len(calls))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results
