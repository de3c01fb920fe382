import json
import tempfile
from pathlib import Path

from papayya.core.grading import grade
from papayya.core.record import is_model_call
from papayya.sdk.verify.cases import read_case
from papayya.sdk.verify.verification import verify_one
from tests.sdk.support import save_fixture

KEY = "made-up-0123456789"
ASKED = [{"role": "user", "content": "Where is A-1?"}]


def verified(agent, record, answers="recorded"):
    """The result of `verify` on the record, which goes through a fixture file."""
    with tempfile.TemporaryDirectory() as folder:
        return verify_one(read_case(save_fixture(Path(folder), record)), {record["agent"]: agent}, answers)


def calls(record):
    return [step["llm"] for step in record["steps"] if is_model_call(step)]


def reason(record):
    return grade(record).reason or "ok"


def holds(record, text):
    return text in json.dumps(record)
