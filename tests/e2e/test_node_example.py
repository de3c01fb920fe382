"""`examples/node`, by the commands of its README. `.ci/run node` installs its packages first."""

import shutil
from pathlib import Path

import pytest

from tests.server import run

EXAMPLE = Path(__file__).parents[2] / "examples" / "node"


def test_a_client_generated_from_the_schema_records_an_item_and_flags_it(server, tmp_path):
    if not (EXAMPLE / "node_modules").is_dir():
        pytest.skip("run `npm ci` in examples/node")
    for name in ("package.json", "record.ts"):
        shutil.copy(EXAMPLE / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(EXAMPLE / "node_modules")

    def npm(*arguments):
        return run(["npm", *arguments], cwd=tmp_path, env=server.env | {"npm_config_update_notifier": "false"})

    for result in (npm("run", "generate"), started := npm("start")):
        assert result.code == 0, result

    [item] = server.http.get("items/", params={"flagged": "true"}).json()["results"]
    assert (item["item_id"], item["tenant"], item["model"]) == ("ticket-41", "acme", "gpt-4o-mini")
    assert item["id"] in started.out

    source = tmp_path / "record.ts"
    source.write_text(source.read_text().replace('agent: "summarizer",', "").replace('"bad"', '"awful"'))
    refused = npm("start")
    assert (refused.code != 0, "'agent'" in refused.out, "awful" in refused.out) == (True, True, True), refused
