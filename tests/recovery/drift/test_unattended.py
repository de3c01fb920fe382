"""A real server, with its worker and beat. Nobody asks for a scan."""

import json
import os
import subprocess
from contextlib import ExitStack, closing

from tests.alerts.receivers import mail_server, webhook_receiver
from tests.recovery.drift.support import BLANK, GOOD
from tests.server import PAPAYYA, login, plain_env, run, running, wait_for

CHANNELS = """
from papayya.alerts.channels import add_channel
for kind, address in (("webhook", {url!r}), ("email", "oncall@example.com")):
    add_channel(Project.objects.get(), kind, address, actor="tests")
"""


def test_a_bug_opens_an_episode_and_is_announced_by_webhook_and_email(tmp_path):
    with ExitStack() as stack:
        hook, mailbox = stack.enter_context(webhook_receiver()), stack.enter_context(mail_server())
        place = {"cwd": tmp_path, "env": plain_env(PAPAYYA_DRIFT_SCAN_SECONDS=0.5, PAPAYYA_EMAIL_URL=mailbox.url)}
        command = [*PAPAYYA, "up", "--port", "0", "--json", "--stop-with", os.getpid()]
        ready = json.loads(stack.enter_context(running(command, stdout=subprocess.PIPE, **place)).stdout.readline())
        assert run([*PAPAYYA, "manage", "shell", "-c", CHANNELS.format(url=hook.url)], **place).code == 0
        rows = [{"id": f"doc-{n}", "input": n, "output": GOOD if n < 200 else BLANK} for n in range(210)]
        (tmp_path / "outputs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

        assert run([*PAPAYYA, "import", "outputs.jsonl", "--agent", "summarizer"], **place).code == 0
        wait_for(lambda: hook.received and mailbox.received, "both alerts")

        [alert], [mail] = [call.json for call in hook.received], mailbox.received
        assert (alert["kind"], alert["facts"]["items"]) == ("drift.opened", 10)
        assert mail["Subject"] == '[Papayya] Drift in summarizer: the "output" step gave no value for "summary"'
        pulled = run([*PAPAYYA, *alert["facts"]["pull"].split()[1:], "--dry-run", "--json"], **place).json
        assert {member["item_id"] for member in pulled["members"]} == {f"doc-{n}" for n in range(200, 210)}
        staff = json.loads((tmp_path / ".papayya" / "admin.json").read_text())
        browser = stack.enter_context(closing(login(ready["base_url"], staff["username"], staff["password"])))
        assert alert["url"].startswith(ready["base_url"])
        page = browser.get(alert["url"])
        assert (page.status_code, page.url) == (200, alert["url"])  # the admin redirects from an id that it lacks
