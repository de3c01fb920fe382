"""The client's time and peak memory in `papayya import`, for each format, by the number and the size of the rows.

    python -m tests.benchmarks.files [--rows 10000 1000000] [--large 100 10000] [--formats csv xlsx]

The receiver is a stub on loopback, so the figures are the client's alone. With --server they include the one
that PAPAYYA_BASE_URL names. Memory is read as Linux reports it.
"""

import argparse
import csv
import gzip
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
import uuid
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import openpyxl
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

FORMATS = ("jsonl", "json", "csv", "tsv.gz", "xlsx", "batch")
HEADER = ("id", "tenant", "input", "output", "created_at")
# A child inherits its parent's peak in `rusage`, so it reports its own.
CLIENT = """
import sys, time
from papayya.cli.main import main
code = main(sys.argv[1:])
print(code, time.process_time(), next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        stored = self.rfile.read(int(self.headers["Content-Length"])).count(b'"input_source"')
        body = json.dumps({"stored": stored, "duplicates": 0, "rejected": [], "counts": {}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def rows(count, size):
    noise = random.Random(0)
    for n in range(count):
        text = noise.randbytes(size // 2).hex()
        yield f"{n:08}", f"tenant-{n % 50}", text[: size // 2], text[size // 2 :], "2026-08-13 14:30:00"


def write(format, path, source):
    """Returns the options that the file needs."""
    if format == "xlsx":
        write_workbook(path, source)
        return []
    with gzip.open(path, "wt", 1, newline="") if format.endswith(".gz") else path.open("w", newline="") as file:
        if format == "batch":
            return write_batch(file, path.with_suffix(".requests"), source)
        if format.startswith("json"):
            start, between, end = ("[", ",", "]") if format == "json" else ("", "\n", "\n")
            for n, row in enumerate(source):
                file.write((between if n else start) + json.dumps(dict(zip(HEADER, row, strict=True))))
            file.write(end)
        else:
            writer = csv.writer(file, delimiter="," if format == "csv" else "\t")
            writer.writerow(HEADER)
            writer.writerows(source)
    return []


def write_batch(results, path, source):
    with path.open("w") as requests:
        for id, _, asked, answer, _ in source:
            print(json.dumps({"custom_id": id, "body": {"messages": [{"content": asked}]}}), file=requests)
            body = {"model": "gpt-4o", "choices": [{"message": {"content": answer}, "finish_reason": "stop"}]}
            print(json.dumps({"custom_id": id, "response": {"status_code": 200, "body": body}}), file=results)
    return ["--requests", str(path)]


def write_workbook(path, source):
    """With every text in the shared table, as Excel saves it, which is what makes a workbook hard to stream."""
    openpyxl.Workbook().save(empty := path.with_suffix(".empty"))
    listing = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'.encode()
    with zipfile.ZipFile(empty) as parts, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for name in parts.namelist():
            if "sheet1" not in name and "sharedStrings" not in name:
                book.writestr(name, parts.read(name).replace(b"</Types>", listing))
        with book.open("xl/sharedStrings.xml", "w", force_zip64=True) as texts:
            texts.write(f'<sst xmlns="{SHEET_MAIN_NS}">'.encode())
            for count, row in enumerate(itertools.chain([HEADER], source), 1):  # noqa: B007
                texts.write("".join(f"<si><t>{cell}</t></si>" for cell in row).encode())
            texts.write(b"</sst>")
        with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>'.encode())
            for n in range(count):
                cells = (f'<c r="{c}{n + 1}" t="s"><v>{n * 5 + at}</v></c>' for at, c in enumerate("ABCDE"))
                sheet.write(f'<row r="{n + 1}">{"".join(cells)}</row>'.encode())
            sheet.write(b"</sheetData></worksheet>")


def measure(format, count, size, env):
    """Seconds, seconds of CPU, and peak MB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"rows.{format}")
        options = write(format, path, rows(count, size))
        command = [sys.executable, "-c", CLIENT, "import", path, "--agent", uuid.uuid4().hex, "--json", *options]
        began = time.monotonic()
        *result, figures = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True).stdout.splitlines()
        code, cpu, peak = figures.split()
        assert (code, json.loads("".join(result)).get("imported")) == ("0", count), result
        return time.monotonic() - began, float(cpu), int(peak) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 1_000_000], help="counts of 200-byte rows")
    parser.add_argument("--large", type=int, nargs="*", default=[500, 10_000], help="counts of 50 KB rows")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--server", action="store_true")
    asked, env = parser.parse_args(), dict(os.environ)
    if not asked.server:
        stub = HTTPServer(("127.0.0.1", 0), Receiver)
        threading.Thread(target=stub.serve_forever, daemon=True).start()
        env |= {"PAPAYYA_BASE_URL": f"http://127.0.0.1:{stub.server_port}", "PAPAYYA_API_KEY": "cpk_stub"}
    print(f"{'format':8}{'rows':>10}{'bytes':>8}{'seconds':>9}{'CPU':>8}{'peak MB':>9}")
    for format in asked.formats:
        for count, size in [(count, 200) for count in asked.rows] + [(count, 50_000) for count in asked.large]:
            seconds, cpu, peak = measure(format, count, size, env)
            print(f"{format:8}{count:>10,}{size:>8,}{seconds:>9.1f}{cpu:>8.1f}{peak:>9.0f}", flush=True)


if __name__ == "__main__":
    main()
