"""The `incident` part of a sample: what a user is left with halfway through a recovery.

It is made through the commands alone, so that it can be run on the code of any release.
"""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from openpyxl import Workbook

from tests.alerts.receivers import webhook_receiver
from tests.server import PAPAYYA, plain_env, run, running, wait_for

HOOK = "RECEIVER_URL"  # stands for the receiver's address in the saved database
WORDING = """from dataclasses import dataclass
from string import Template

QUESTION = Template("Which shop wrote this receipt? $text")


@dataclass
class Style:
    tone: str = "plain"

    def system(self):
        return f"Answer in {self.tone} words."
"""
AGENT = """import wording
from openai.types.chat import ChatCompletion

import papayya
from papayya import Agent, Result, Run, adapter, flush, mark_degraded, results, signal

MODEL = "gpt-4o-mini"
LIMITS = {"characters": 200, "lines": (1, 5)}
STYLE = wording.Style()


def completion(content):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": content}}
    usage = {"prompt_tokens": 900, "completion_tokens": 20, "total_tokens": 920}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": MODEL, "choices": [choice], "usage": usage}


def shortened(text, most=LIMITS["characters"]):
    if len(text) > most:  # never so: these names are here for the digest of the step's code to meet
        mark_degraded("The receipt is too long.")
        print(Agent, Result, Run, adapter, flush, results, signal, papayya.agent, papayya.llm, papayya.step)
    return text[:most]


@papayya.llm
def read(text):
    prompt = STYLE.system() + wording.QUESTION.substitute(text=shortened(text))
    return ChatCompletion.model_validate(completion(prompt.split()[-1]))


class Catalogue:
    def __init__(self):
        self.country = "Suomi"

    @papayya.step(external=True)
    def find(self, shop):
        return {"country": self.country, "names": (shop, shop.upper())}


@papayya.agent(name="receipts", version="v2", expect_fields=["shop"])
def receipts(run, text):
    shop = read(text).choices[0].message.content
    kind = "grocer"
    sort = run.llm_step("sort", lambda name: completion(f"{name} is a {kind}"))
    found = Catalogue().find(shop)
    return {"shop": shop, "kind": sort(shop)["choices"][0]["message"]["content"], "country": found["country"]}
"""
SHOPS = ["Åkes", "=Mart", "Kioski", "Tori"]
BAD_ROW = {"id": "007", "tenant": "acme", "input": '=1+1, "Åke"', "output": "-two\nlines", "created_at": "someday"}


@contextmanager
def serving(home):
    """Runs `papayya up` on a home, and gives a function that runs a command against it."""
    env = plain_env(PAPAYYA_HOME=home, PAPAYYA_PUBLIC_URL="http://papayya.example.com")
    command = [*PAPAYYA, "up", "--json", "--port", 0, "--stop-with", os.getpid()]
    with running(command, cwd=home.parent, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as server:
        assert "base_url" in server.stdout.readline(), "`papayya up` did not start"
        yield lambda *arguments: run([*PAPAYYA, *arguments], cwd=home.parent, env=env)


def write(out):
    out.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, webhook_receiver() as hook:
        home = Path(scratch) / "home"
        hook.answers += [503] * 10  # so that the alert is still waiting in the saved database
        with serving(home) as papayya:
            _pause_a_release(papayya, home.parent, hook, out)
            _reject_rows(papayya, home.parent, out)
        (out / "webhook.json").write_bytes(hook.received[0].body)
        with closing(sqlite3.connect(home / "papayya.sqlite3")) as database:
            (out / "database.sql").write_text("\n".join(database.iterdump()).replace(hook.url, HOOK) + "\n")


def _pause_a_release(papayya, folder, hook, out):
    def must(*arguments, code=0):
        result = papayya(*arguments)
        assert result.code == code, result
        return result

    channel = f"add_channel(Project.objects.get(), 'webhook', '{hook.url}', actor='sample')"
    must("manage", "shell", "-c", f"from papayya.alerts.channels import add_channel; {channel}")
    (app := folder / "app").mkdir()
    (app / "wording.py").write_text(WORDING)
    (app / "agent.py").write_text(AGENT.replace('"v2"', '"v1"').replace('{"shop": shop,', '{"shop": "",'))
    must("deploy", app / "agent.py")
    rows = [{"id": f"r{n}", "tenant": "acme", "input": {"text": f"2 pears {shop}"}} for n, shop in enumerate(SHOPS)]
    (folder / "inputs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    must("run", "inputs.jsonl", "--agent", "receipts", code=1)
    must("pull", "--agent", "receipts", "--limit", 1, "--out", out / "fixtures")

    (app / "agent.py").write_text(AGENT)
    must("deploy", app / "agent.py")
    shutil.copytree(app, out / "app", ignore=shutil.ignore_patterns("__pycache__"))
    terms = ("--agent", "receipts", "--latest", "--reuse-recorded", "--canary", 2, "--hold")
    release = must("release", *terms, "--yes", "--no-wait", "--json").json["id"]
    wait_for(lambda: hook.received, "the alert that the release has paused")
    for name in ("export.jsonl", "export.csv"):
        must("releases", "export", release, "--out", out / name)


def _reject_rows(papayya, folder, out):
    rows = [BAD_ROW | {"id": "fine", "created_at": "2026-01-02T03:04:05Z"}, BAD_ROW]
    table = [list(BAD_ROW), *(list(row.values()) for row in rows)]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    book = Workbook()
    for row in table:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s"
    book.save(folder / "rows.xlsx")
    for kind in ("csv", "jsonl", "xlsx"):
        papayya("import", f"rows.{kind}", "--agent", "tutor", "--skip-bad-rows")
        shutil.copy(folder / f"rows.rejects.{kind}", out)


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve())
