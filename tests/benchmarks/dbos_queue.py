"""Run by DBOS's own interpreter, with a database URL and a number: prints workflows a second through a queue."""

import sys
import time

import psycopg
from dbos import DBOS

url, wanted = sys.argv[1], int(sys.argv[2])
DBOS(config={"name": "peer", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})


@DBOS.step()
def no_op(doc):
    return doc


@DBOS.workflow()
def item(doc):
    for _ in range(3):
        no_op(doc)
    return doc


DBOS.launch()
queue = DBOS.register_queue("items", polling_interval_sec=0.1)
with psycopg.connect(url, autocommit=True) as database:
    began = time.perf_counter()
    for n in range(wanted):
        queue.enqueue(item, {"item": n, "text": "x" * 270})
    while database.execute("SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'").fetchone()[0] < wanted:
        time.sleep(0.1)
    print(wanted / (time.perf_counter() - began))
DBOS.destroy()
