import json
import subprocess
from contextlib import ExitStack

import pytest

from tests.server import PAPAYYA, plain_env, running


@pytest.fixture
def up(tmp_path):
    """Start `papayya up` in the test's folder. Returns the process, once it is ready, and what it announced."""
    with ExitStack() as stack:

        def start(*arguments, port=0, **variables):
            command = [*PAPAYYA, "up", "--json", "--port", port, *arguments]
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = stack.enter_context(running(command, cwd=tmp_path, env=plain_env(**variables), **pipes))
            line = process.stdout.readline()
            assert "base_url" in line, process.stderr.read()
            return process, json.loads(line)

        yield start
