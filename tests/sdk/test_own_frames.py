"""The SDK tells its own code from the user's by its folder, so a module that moves must not change the answer."""

import re
from pathlib import Path

import pytest

import papayya
from papayya.core.errors import Refused
from papayya.sdk.loading import load_agents
from papayya.sdk.recording import fingerprint
from tests.sdk.support import execute, write

SDK = Path(papayya.__file__).parent / "sdk"


def test_a_traceback_holds_the_users_frames_and_none_of_ours():
    @papayya.step
    def parse():
        raise ValueError("no")

    record = execute(papayya.agent(lambda: parse(), name="a"))
    frames = [re.findall(r'File ".*", line \d+, in (.*)', step["error"]["traceback"]) for step in record["steps"]]
    assert frames == [["parse"], ["<lambda>", "parse"]]


def digest_with_helper(file, answer):
    helpers = {"__name__": "helpers"}
    exec(compile(f"def helper(): return {answer}", str(file), "exec"), helpers)
    scope = {"__name__": "mine", "helper": helpers["helper"]}
    exec(compile("def ask(): return helper()", "mine.py", "exec"), scope)
    return fingerprint.of(scope["ask"], (), scope)


@pytest.mark.parametrize("folder", ["", "recording", "sending"])
def test_a_fingerprint_follows_the_users_helpers_and_not_ours(folder):
    ours, theirs = SDK / folder / "helpers.py", Path("helpers.py")
    assert digest_with_helper(ours, 1) == digest_with_helper(ours, 2)
    assert digest_with_helper(theirs, 1) != digest_with_helper(theirs, 2)


def test_run_is_no_part_of_a_steps_input():
    record = execute(papayya.agent(lambda run: run.step("s", lambda item, text: text)(run, "x"), name="a"))
    assert record["steps"][0]["input"] == {"text": "x"}


def test_a_declaration_that_we_refuse_is_blamed_on_the_users_line(tmp_path):
    with pytest.raises(Refused, match=r"\(agent.py, line 2\)"):
        load_agents(write(tmp_path / "agent.py", "a = papayya.agent(len, name=' ')"))
