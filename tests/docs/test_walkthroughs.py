"""The README's loop and the tutorial, done as a reader would.

A block in another language than `sh` is saved under the file name that the text last gave. A command's comment is what
it prints, after `exits N:` if it does not exit 0.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.server import run

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"(.*?)```(\w+)\n(.*?)```", re.DOTALL)
ID = r"[0-9a-f]{8}[0-9a-f-]*"
PLACEHOLDERS = {"PROBE": rf'no value for "total".*?--probe ({ID})', "RELEASE": rf"Release ({ID})"}


def section(page, heading):
    text = (ROOT / page).read_text()
    return text.partition(f"## {heading}\n")[2].partition("\n## ")[0] if heading else text


@pytest.mark.parametrize(
    ("page", "heading", "commands"), [("README.md", "The loop on your own agent", 8), ("docs/tutorial.md", "", 12)]
)
def test_the_commands_do_what_the_page_says(server, page, heading, commands):
    env = server.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = []
    for prose, language, code in BLOCK.findall(section(page, heading)):
        if language != "sh":
            (server.folder / re.findall(r"`(\w+\.\w+)`", prose)[-1]).write_text(code)
            continue
        for line in code.splitlines():
            command, _, comment = line.partition("  # ")
            for word, pattern in PLACEHOLDERS.items():
                if word in command:
                    command = command.replace(word, re.search(pattern, "".join(printed), re.DOTALL)[1])
            status, words = re.fullmatch(r"(?:exits (\d): )?(.*)", comment).groups("0")

            result = run(["sh", "-c", command], cwd=server.folder, env=env)

            printed.append(f"$ {command}\n{result.out}{result.err}")
            print(printed[-1])
            assert (result.code, words in result.out + result.err) == (int(status), True)
    assert len(printed) == commands
