"""A recording does not answer a call whose schema, tool or prompt object has changed."""

import pytest

from papayya.sdk.loading import load_agents
from tests.sdk.support import execute, replay, write

SOURCE = """
import dataclasses, string, pydantic

class Line(pydantic.BaseModel):
    amount: float

class Invoice(pydantic.BaseModel):
    lines: list[Line]

class Prompt:
    def __init__(self, text):
        self._text = text

@dataclasses.dataclass
class Letter:
    name: str

    def render(self):
        return f"Dear {self.name}"

def look_up(order):
    "Find an order."

@papayya.llm
def ask(text, given):
    return given.render() if text is None else "An answer."

@papayya.agent
def agent(text):
    return ask(text, GIVEN)
"""


@pytest.mark.parametrize(
    ("given", "old", "new"),
    [
        ("Invoice", "    lines:", "    total: float\n    lines:"),
        ("Invoice", "amount: float", "amount: int"),
        ("list[Line]", "amount: float", "amount: int"),
        ("Line | None", "amount: float", "amount: int"),
        ("{'schema': [Invoice]}", "amount: float", "price: float"),
        ("pydantic.create_model('Made', total=(int, ...))", "total=(int", "total=(str"),
        ("[look_up]", "Find an order.", "Find a parcel."),
        ("[look_up]", "look_up(order)", "look_up(order, tenant)"),
        ("[look_up]", "look_up(order)", "look_up(order: int)"),
        ("Prompt('Be brief.')", "Be brief.", "Be long."),
        ("Letter('Ann')", "Dear ", "Hello "),
        ("string.Template('Say $text.')", "Say", "Sing"),
    ],
)
def test_a_change_leaves_no_recording_and_unchanged_code_replays(given, old, new, tmp_path):
    def loaded(source):
        return load_agents(write(tmp_path / "agent.py", source))["agent"]

    source = SOURCE.replace("GIVEN", given)
    record = execute(loaded(source), "Hi")
    assert "misses" not in replay(loaded(f"# A comment.\n{source}"), record)
    assert replay(loaded(source.replace(old, new)), record)["stopped_at"]["label"] == "ask"
