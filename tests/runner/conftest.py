import uuid

import pytest

from papayya.ledger.models import AgentVersion
from papayya.runner import agents, runs, workspaces
from papayya.sdk.bundle.archive import pack
from tests.runner.agents import write_agent


@pytest.fixture
def deploy(project, tmp_path):
    """Deploy the obedient agent. Other options make another version."""

    def deploy(**options):
        archive = pack({"agent.py": write_agent(tmp_path, **options)})
        declared = {"name": "obedient", "concurrency": options.get("concurrency", 1), "max_duration_seconds": 60}
        (deployed,) = agents.deploy(project, archive, "agent.py", [declared], actor="tests")
        return AgentVersion.objects.get(agent__project=project, name=deployed.version)

    yield deploy
    workspaces.close_idle()


@pytest.fixture
def submit(project):
    """Start a run of these inputs on the current version, and return its items."""

    def submit(*inputs):
        run = runs.draft(project, "obedient", uuid.uuid4())
        runs.stage(run, 0, [{"input": value, "item_id": f"row-{at}"} for at, value in enumerate(inputs)])
        runs.start(run, len(inputs), actor="tests")
        return run.items.order_by("pk")

    return submit
