"""`papayya import` of a trace export: every file is checked, then the traces are sent, and then the scores."""

from __future__ import annotations

import itertools
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import typer

from papayya.cli import output
from papayya.cli.client import Client
from papayya.cli.files import preview
from papayya.cli.files.checking import check
from papayya.cli.files.columns import listed
from papayya.cli.files.exports import FIGURES
from papayya.cli.files.exports.history import RULES, History
from papayya.cli.files.exports.scores import Judging
from papayya.cli.files.importing import NAMESPACE, report, shown
from papayya.cli.files.reader import RowFile
from papayya.cli.files.sending import send
from papayya.cli.files.spool import Batch, batched
from papayya.core import jsontext
from papayya.core.errors import Refused
from papayya.core.grading import OUTCOMES, grade
from papayya.core.record import Record
from papayya.core.text import counted, suggestion
from papayya.core.validation import clean_record
from papayya.sdk.traces import assembly, otlpjson
from papayya.sdk.traces.steps import read_span

_SHOWN = 3


@dataclass
class _Load:
    good: int
    texts: Iterator[str]
    noun: str

    def batches(self) -> Iterator[Batch]:
        return batched(enumerate(self.texts, 1))

    def place(self, line: int) -> str:
        return f"{self.noun} {line}"


class Loader:
    def __init__(
        self, history: History, scores: Sequence[str], allow_empty: Sequence[str], *, dry_run: bool, skip_bad_rows: bool
    ) -> None:
        self._history, self._judging, self._allow_empty = history, Judging(scores), allow_empty
        self._check = partial(check, dry_run=dry_run, skip_bad_rows=skip_bad_rows)
        self._identities: list[str] = []
        self._mapped: dict[str, str] = {}
        self._faults: list[dict[str, Any]] = []
        self._skipped: dict[str, Any] = {"skipped": 0, "rejects": None}

    def add(self, rows: RowFile) -> None:
        self._mapped = rows.columns.mapped
        rows.read_no_fields(FIGURES)
        with self._check(rows, partial(self._history.add, rows, self._mapped)) as checked:
            preview.note_guesses(rows, unused=False)
            self._faults += [fault | {"file": rows.name} for fault in checked.faults]
            if checked.bad:
                self._skipped = checked.skipped() | {"skipped": self._skipped["skipped"] + checked.bad}
        self._identities.append(rows.identity)

    def finish(self, client: Client | None, as_json: bool) -> NoReturn:
        """With no client, it shows what would be sent."""
        traces, left_out = self._history.count()
        self._refuse_gaps(traces, left_out)
        signals = sum(1 for _ in self._signals(output.note))
        if left_out:
            output.note(f"Left out {counted(left_out, 'trace')} with no model call, agent, input or output.")
        result = {"export": ", ".join(self._history.tools), "left_out": left_out}
        if client is None:
            self._show(result | {"rows": traces, "signals": signals}, as_json)
        run = str(uuid.uuid5(NAMESPACE, "\n".join(sorted(self._identities))))
        texts = (jsontext.dumps(otlpjson.write(spans))[1:-1] for spans in self._traces())
        load = _Load(traces, texts, "trace")
        receipts = [
            each for _, each in send(client, load, f"otlp/import/?run={run}", '{"resourceSpans":', as_json, "trace")
        ]
        totals: Counter[str] = Counter()
        load = _Load(signals, map(jsontext.dumps, self._signals(lambda note: None)), "score")
        for _, receipt in send(client, load, "signals/batch/", '{"signals":', as_json, "score"):
            totals.update(stored=receipt["stored"], rejected=len(receipt["rejected"]))
        result |= {"run": run, "signals": totals["stored"], **self._skipped}
        rejected = report(receipts, result, as_json, "trace")
        if self._judging.wanted and not as_json:
            output.say(f"Stored {counted(totals['stored'], 'signal')}.")
        raise typer.Exit(1 if rejected or totals["rejected"] else 0)

    def _traces(self) -> Iterator[list[Any]]:
        for spans in self._history.traces():
            for span in spans if self._allow_empty else ():
                labels = (read_span(span, RULES)["label"], "" if span.parent else "output")
                if any(label in self._allow_empty for label in labels):
                    span.attributes["papayya.allow_empty"] = True
            yield spans

    def _refuse_gaps(self, traces: int, left_out: int) -> None:
        names = self._history.score_names()
        for name in self._judging.wanted.keys() - names.keys():
            has = f"{suggestion(name, names)} Its scores are: {listed(names)}." if names else " It has no scores."
            raise Refused(f'The export has no score "{name}".{has}', code="unknown_score")
        for field in self._mapped.keys() - self._history.found if traces else ():
            message = f'No row or span has "{self._mapped[field]}". Name a column or an attribute in --map {field}=.'
            raise Refused(message, code="missing_column", column=self._mapped[field])
        by_people = [f"{name} ({people:,})" for name, (people, _) in names.items() if people]
        advice = f"People gave these scores: {listed(by_people)}. To make signals of one, pass --score NAME."
        if not traces and not self._judging.wanted and not self._faults:
            fault = f"None of its {counted(left_out, 'trace')} has a model call, an agent, an input or an output."
            raise Refused(f"The export holds nothing to import. {advice if by_people else fault}", code="empty_file")
        if by_people and not self._judging.wanted:
            output.note(advice)

    def _signals(self, note: Callable[[str], None]) -> Iterator[dict[str, Any]]:
        for name in self._judging.wanted:
            unplaced = 0
            for score in self._history.scores(name):
                if score.trace:
                    yield self._judging.signal(score)
                unplaced += not score.trace
            if programs := self._history.score_names()[name][1]:
                note(f"Left out {counted(programs, 'score')} named {name} that a model or a program gave.")
            if unplaced:
                note(f"Left out {counted(unplaced, 'score')} named {name} whose trace is in none of these files.")

    def _show(self, result: dict[str, Any], as_json: bool) -> NoReturn:
        counts, first = Counter(dict.fromkeys(OUTCOMES, 0)), []
        for number, spans in enumerate(self._traces()):
            steps = assembly.by_id(read_span(span, RULES) for span in spans)
            try:
                record = clean_record(assembly.assemble(spans[0].trace, steps, RULES))
            except Refused as error:
                self._skipped["skipped"] += 1
                self._faults.append({"line": None, "file": f"trace {spans[0].trace}", "message": error.message})
                continue
            counts[grade(record).outcome] += 1
            if number < _SHOWN:
                first.append({"agent": record["agent"]} | shown(record) | _usage(record))
        bad, faults = self._skipped["skipped"], list(itertools.islice(self._faults, 10))
        if as_json:
            output.emit({"dry_run": True, **result, "first": first, "counts": counts, "bad": bad, "bad_rows": faults})
            raise typer.Exit(1 if bad else 0)
        output.say(f"An export of {result['export']}.")
        for number, item in enumerate(first, 1):
            preview.show_row(f"Trace {number}", item)
        graded = ", ".join(f"{number:,} {outcome}" for outcome, number in counts.items())
        signals = f", with {counted(result['signals'], 'signal')}" if self._judging.wanted else ""
        output.say(f"{counted(counts.total(), 'trace')} can be loaded{signals}: {graded}. Nothing was sent.")
        if bad:
            output.say(f"{counted(bad, 'row')} cannot:")
        for fault in faults:
            line = f", line {fault['line']}" if fault["line"] else ""
            output.say(f"  {fault['file']}{line}: {fault['message']}")
        raise typer.Exit(1 if bad else 0)


def _usage(record: Record) -> dict[str, Any]:
    calls: list[Any] = [step["llm"] for step in record["steps"] if "llm" in step and not step["llm"].get("wrapper")]
    models = ", ".join(dict.fromkeys(call["model"] for call in calls if "model" in call))
    counts = {kind: [call[kind] for call in calls if kind in call] for kind in ("input_tokens", "output_tokens")}
    return {"model": models or None} | {kind: sum(found) if found else None for kind, found in counts.items()}
