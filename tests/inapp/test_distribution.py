import importlib.util
import json
import tomllib
from pathlib import Path

import pytest

import papayya
from tests.inapp.support import PAPAYYA, PYTHON, SDK_ONLY_PYTHON, app_env, passed
from tests.server import plain_env, run

ROOT = Path(papayya.__file__).parents[1]
installed = pytest.mark.skipif(not SDK_ONLY_PYTHON, reason="`.ci/sdk-only` installs the SDK alone, and runs this")
SURVEY = """
import importlib, importlib.util, json, pkgutil, sys, django, papayya
unwanted = ("papayya.cli.commands.demo", "papayya.sdk.pytest_plugin", "papayya.__main__")
for module in pkgutil.walk_packages(papayya.__path__, "papayya."):
    if module.name not in unwanted:
        importlib.import_module(module.name)
for name in papayya.__all__:
    getattr(papayya, name)
others = ("signals", "recovery", "replay", "celery", "rest_framework", "papayya.site", "papayya.ledger")
print(json.dumps([django.__version__[:3], papayya.__path__[0], [n for n in others if importlib.util.find_spec(n)]]))
"""


def test_the_two_distributions_have_one_version_and_the_same_entry_points():
    whole, sdk = (tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in ("", "packaging/sdk"))

    assert sdk["project"]["version"] == papayya.__version__
    for key in ("version", "requires-python", "scripts", "entry-points"):
        assert sdk["project"][key] == whole["project"][key]


@pytest.mark.parametrize(
    "command", [["up", "--port", "0"], ["demo", "--exit"], ["manage", "migrate"], ["up", "--help"]]
)
def test_without_the_server_its_commands_say_what_they_need(offline_cli, monkeypatch, command):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *more: None if name == "papayya.site" else find(name))

    refused = offline_cli(*command)

    assert (refused.code, f"`papayya {command[0]}` needs the server" in refused.err) == (2, True)


@installed
def test_it_installs_beside_django_4_2_and_takes_no_other_name(tmp_path):
    version, folder, others = json.loads(
        passed(run([PYTHON, "-c", SURVEY], cwd=tmp_path, env=app_env(plain_env()))).out
    )

    assert (version, others) == ("4.2", [])
    for part in ("cli", "core", "evidence", "sdk"):
        for file in (ROOT / "papayya" / part).rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                assert (folder / file.relative_to(ROOT / "papayya")).read_bytes() == file.read_bytes()


@installed
def test_the_installed_command_works(tmp_path):
    def cli(*arguments):
        return run([*PAPAYYA, *arguments], cwd=tmp_path, env=app_env(plain_env()))

    assert "worker" in passed(cli("--help")).out
    assert "Example" in passed(cli("release", "--help")).out
    assert "needs the server" in cli("up").err
    assert (cli("release", "--canary", "-1").code, cli("verify", "--json").json["error"]["code"]) == (2, "invalid")
