"""Trace exports. `samples/phoenix.*` are downloads from Phoenix; the other rows follow their makers' references."""

import copy
import csv
import io
import json
from datetime import datetime
from pathlib import Path

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from papayya.cli.files.formats import source
from papayya.core.record import output_of
from papayya.ledger.models import Item
from signals.models import Signal
from tests.cli.files.support import jsonl, save
from tests.intake.support import call, chain, export, new_trace, span

SAMPLES = Path(__file__).with_name("samples")
COST = 2_500_000_000  # of 1,000 tokens in, 800 of them cached, and 100 out


def items():
    return {item.item_id: item for item in Item.objects.order_by("sequence")}


def imported(cli, *arguments):
    result = cli("import", *arguments, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def as_csv(rows, cell=lambda value: json.dumps(value) if type(value) in (dict, list) else value):
    writer = csv.DictWriter(text := io.StringIO(), list({key: None for row in rows for key in row}))
    writer.writeheader()
    writer.writerows({key: None if value is None else cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def observations(trace, minute, answer, **root):
    """As in `observations_v2/` of Langfuse's export to blob storage."""
    about = {"trace_id": trace, "user_id": "acme", "session_id": "s1", "tags": ["beta"], "environment": "prod"}
    about |= {"trace_name": "support", "release": "v3", "level": "DEFAULT", "status_message": "", "metadata": {}}
    times = {"start_time": f"2026-08-01 10:{minute:02}:00.000000", "end_time": f"2026-08-01 10:{minute:02}:02.500000"}
    asked = {"id": f"{trace}-root", "type": "SPAN", "name": "answer", "parent_observation_id": ""}
    asked |= {"input": '{"args": ["Where?"], "kwargs": {}}', "output": answer, "metadata": {"plan": "pro"}}
    said = {"id": f"{trace}-llm", "type": "GENERATION", "name": "chat", "parent_observation_id": f"{trace}-root"}
    said |= {"input": "[]", "output": json.dumps({"role": "assistant", "content": answer})}
    said |= {"usage_details": {"input": 200, "input_cached_tokens": 800, "output": 100, "total": 1100}}
    said |= {"provided_model_name": "gpt-4o", "end_time": times["end_time"].replace("02.5", "02.0")}
    return [about | times | said, about | times | asked | root]


def score(trace, value, **more):
    about = {"id": f"{trace}-{more.get('source')}", "trace_id": trace, "timestamp": "2026-08-01 11:00:00.000000"}
    return about | {"name": "helpful", "value": value, "data_type": "NUMERIC", "source": "ANNOTATION"} | more


LANGFUSE = [
    *observations("t3", 3, "", level="ERROR", status_message="TimeoutError: slow"),
    *observations("t2", 2, ""),
    *observations("t1", 1, "It has shipped."),
]


def camel(row):
    return {key.split("_")[0] + key.title().replace("_", "")[len(key.split("_")[0]) :]: row[key] for key in row}


@pytest.mark.parametrize(
    "content",
    [
        jsonl(*LANGFUSE),
        json.dumps(LANGFUSE),
        as_csv(LANGFUSE),
        as_csv(list(map(camel, LANGFUSE)), json.dumps),
        json.dumps({"meta": {"page": 1}, "data": list(map(camel, LANGFUSE))}, indent=1),
        json.dumps({"observations": list(map(camel, LANGFUSE)), "scores": []}),
    ],
    ids=["lines", "array", "csv", "csv of JSON texts", "api page", "download"],
)
def test_langfuse_observations_become_items_oldest_first_and_only_once(cli, content):
    first, second = imported(cli, save("export", content)), imported(cli, save("again", content + "\n"))

    assert [(id, item.reason, item.cost) for id, item in items().items()] == [
        ("t1", "", COST),
        ("t2", "empty_string", COST),
        ("t3", "error:TimeoutError", COST),
    ]
    item = items()["t1"]
    record = item.record.load()
    assert (item.agent.name, item.tenant, item.version.name, item.model) == ("support", "acme", "v3", "gpt-4o")
    assert (record["input"], record["input_source"], output_of(record)) == (
        "Where?",
        "item_snapshot",
        "It has shipped.",
    )
    assert (record["created_at"], record["duration_ms"]) == ("2026-08-01T10:01:00Z", 2500)
    assert record["tags"] == {"beta": "true", "environment": "prod", "plan": "pro", "session": "s1"}
    assert (first["imported"], str(item.run), second["imported"], second["duplicates"]) == (3, first["run"], 0, 3)


def trace_row(id, output, **more):
    row = {"id": id, "timestamp": "2026-08-01T10:00:00.000Z", "name": "support", "userId": "globex", "sessionId": None}
    return row | {"bookmarked": False, "tags": [], "input": '{"question": "Where?"}', "output": output} | more


def test_langfuse_traces_gain_their_observations_from_a_later_import(cli):
    imported(cli, save("traces.jsonl", jsonl(trace_row("t1", "{}"), trace_row("t3", None))), "--agent", "mine")
    before = {id: (item.reason, item.cost) for id, item in items().items()}
    imported(cli, save("observations.jsonl", jsonl(*LANGFUSE[:2], *LANGFUSE[4:])), "--agent", "mine")

    assert before == {"t1": ("empty_dict", None), "t3": ("", None)}
    assert [(item.agent.name, item.reason, item.cost) for item in items().values()] == [
        ("mine", "empty_dict", COST),
        ("mine", "error:TimeoutError", COST),
    ]


def test_a_folder_is_one_export_and_peoples_scores_become_signals_when_asked(cli):
    Path("export/scores").mkdir(parents=True)
    save("export/observations.jsonl", jsonl(*LANGFUSE))
    scores = [score("t1", 0, comment="Wrong parcel"), score("t2", 1), score("t2", 0, source="EVAL")]
    save("export/scores/10.jsonl", jsonl(*scores))
    save("export/scores/11.jsonl", "")
    save("export/manifest.json", '{"files": 3}')

    unasked = cli("import", "export")
    asked, again = (imported(cli, "export", "--score", "helpful") for _ in range(2))

    assert "helpful (2). To make signals of one, pass --score NAME" in unasked.err
    assert (asked["signals"], again["signals"]) == (2, 0)
    assert sorted(Signal.objects.values_list("item_id", "verdict", "reason")) == [
        ("t1", "bad", "helpful: 0. Wrong parcel"),
        ("t2", "good", "helpful: 1."),
    ]


def test_a_score_that_may_be_good_or_bad_needs_the_users_word(cli):
    save("a.jsonl", jsonl(trace_row("t1", "Sent.", stars=[2], tone=["curt"]), trace_row("t2", "Sent.", stars=[3])))
    refusals = [cli("import", "a.jsonl", "--score", name) for name in ("stars", "tone", "star")]
    assert ([each.code for each in refusals], Item.objects.count()) == ([2, 2, 2], 0)
    for refusal, words in zip(
        refusals, ("--score stars=2", "labels that are bad", 'Did you mean "stars"?'), strict=True
    ):
        assert words in refusal.err

    imported(cli, "a.jsonl", "--score", "stars=2", "--score", "tone=rude,curt")
    assert sorted(Signal.objects.values_list("item_id", "verdict")) == [("t1", "bad"), ("t1", "bad"), ("t2", "good")]


def runs(number, text, finish="stop", error=None):
    root, child = (f"0000000{number}-0000-7000-8000-00000000000{part}" for part in (1, 2))
    message = {"lc": 1, "type": "constructor", "kwargs": {"type": "ai", "content": text}}
    message["kwargs"]["response_metadata"] = {"finish_reason": finish, "model_name": "gpt-4o-2024-08-06"}
    usage = {"input_tokens": 1000, "output_tokens": 100, "input_token_details": {"cache_read": 800}}
    about = {"trace_id": root, "start_time": f"2026-08-01T10:0{number}:00", "tags": ["env:prod"], "error": None}
    about |= {"feedback_stats": None, "end_time": f"2026-08-01T10:0{number}:01", "parent_run_id": root}
    metadata = {"user_id": "acme", "order": f"o{number}", "ls_model_name": "gpt-4o"}
    return [
        about
        | {"id": child, "name": "ChatOpenAI", "run_type": "llm", "inputs": {"messages": []}}
        | {"outputs": {"generations": [[{"text": text, "message": message}]]}}
        | {"extra": {"metadata": metadata | {"usage_metadata": usage}}},
        about
        | {"id": root, "name": "support", "run_type": "chain", "inputs": {"question": "Where?"}, "parent_run_id": None}
        | {"outputs": None if error else {"output": text}, "error": error, "extra": {"metadata": metadata}}
        | {"end_time": f"2026-08-01T10:0{number}:02", "feedback_stats": {"thumbs": {"n": 1, "avg": number - 1}}},
    ]


LANGSMITH = [*runs(1, "It was", "length"), *runs(2, "Sent.", error="RateLimitError('slow')\n\nTraceback…")]


def as_parquet(name, rows):
    """As in the bulk export, which has objects as JSON text, and times as timestamps."""
    texts = [{key: json.dumps(v) if type(v) is dict else v for key, v in row.items()} for row in rows]
    times = [row | {key: datetime.fromisoformat(row[key]) for key in ("start_time", "end_time")} for row in texts]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(times), name)
    return name


@pytest.mark.parametrize(
    "write",
    [
        lambda: save("runs.jsonl", jsonl(*LANGSMITH)),
        lambda: save("runs.csv", as_csv(LANGSMITH)),
        lambda: save("runs.json", json.dumps([LANGSMITH[n + 1] | {"child_runs": [LANGSMITH[n]]} for n in (0, 2)])),
        lambda: as_parquet("runs.parquet", LANGSMITH),
    ],
    ids=["lines", "csv", "nested", "parquet"],
)
def test_langsmith_runs(cli, write):
    imported(cli, write(), "--map", "item_id=metadata.order", "--score", "thumbs")

    found = [(id, item.agent.name, item.tenant, item.reason, item.cost) for id, item in items().items()]
    assert found == [
        ("o1", "support", "acme", "llm_stop_reason:length", COST),
        ("o2", "support", "acme", "error:RateLimitError", COST),
    ]
    record = items()["o1"].record.load()
    assert (record["input"], output_of(record), record["tags"]["env"]) == ({"question": "Where?"}, "It was", "prod")
    assert sorted(Signal.objects.values_list("item_id", "verdict")) == [("o1", "bad"), ("o2", "good")]


@pytest.mark.parametrize("name", ["phoenix.jsonl", "phoenix.otlp.json", "phoenix.csv"])
def test_what_phoenix_wrote(cli, name):
    scores = ["--score", "helpful"] * (name != "phoenix.csv")
    imported(cli, SAMPLES / name, "--agent", "parcels", *scores)

    assert {id: (item.tenant, item.reason, item.cost) for id, item in items().items()} == {
        "c45": ("globex", "llm_stop_reason:length", 13_500_000_000),
        "c47": ("globex", "llm_stop_reason:refusal", 6_695_000_000),
        "c49": ("globex", "", 6_765_000_000),
    }
    assert list(Signal.objects.values_list("item_id", "verdict")) == [("c49", "bad")] * bool(scores)


def requests():
    good, rootless, web = new_trace(), new_trace(), new_trace()
    asked = chain(input="Where?", output="Sent.") | {"papayya.item_id": "whole"}
    return [
        export(span(good, 2, 1, "chat", call()), span(web, 1, 0, "GET /")),
        export(span(rootless, 3, 1, "chat", call("") | {"papayya.item_id": "rootless"})),
        export(span(good, 1, 0, "answer", asked)),
    ]


def joined():
    return [group for request in requests() for group in request["resourceSpans"]]


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        jsonl(*requests()),
        json.dumps({"resourceSpans": joined()}),
        json.dumps({"result": {"resourceSpans": joined()}}, indent=1),
        json.dumps({"batches": joined()}).replace("scopeSpans", "instrumentationLibrarySpans"),
    ],
    ids=["collector", "one request", "jaeger", "tempo"],
)
def test_otlp_files_whole_or_a_span_at_a_time(cli, monkeypatch, content, long):
    if long:
        monkeypatch.setattr(source, "_HEAD_CHARS", 100)
    result = imported(cli, save("traces.json", content))

    found = {id: (item.agent.name, item.reason, item.steps.count()) for id, item in items().items()}
    assert found == {"whole": ("shop", "", 2), "rootless": ("shop", "empty_string", 2)}
    assert result["left_out"] == 1


def test_a_long_otlp_file_never_loses_its_resource_silently(cli, monkeypatch):
    monkeypatch.setattr(source, "_HEAD_CHARS", 100)
    groups = [dict(reversed(group.items())) for group in joined()]
    assert "Put `resource` before them" in cli("import", save("a.json", json.dumps({"resourceSpans": groups}))).err


def test_a_bad_row_stops_an_export_until_it_is_skipped_and_a_dry_run_sends_nothing(cli):
    save("a.jsonl", jsonl(*LANGFUSE, {"output": "Not Langfuse's"}, LANGFUSE[0] | {"start_time": "soon"}))
    refused, dry = cli("import", "a.jsonl"), cli("import", "a.jsonl", "--dry-run", "--json")

    assert (refused.code, "line 7" in refused.err, "line 8" in refused.err, Item.objects.count()) == (2, True, True, 0)
    assert (dry.code, json.loads(dry.out)["counts"]) == (1, {"ok": 1, "degraded": 1, "failed": 1})
    assert imported(cli, "a.jsonl", "--skip-bad-rows")["skipped"] == 2


def test_a_users_own_log_and_a_mapped_export_are_read_as_plain_rows(cli):
    own = {"id": "a", "timestamp": "2026-08-01", "user_id": "u", "session_id": "s", "input": "Where?", "output": ""}
    assert "--agent" in cli("import", save("own.jsonl", jsonl(own))).err
    imported(cli, "own.jsonl", "--agent", "log")
    imported(cli, save("b.jsonl", jsonl(trace_row("b", "Sent."))), "--agent", "log", "--map", "output=name")

    assert [("trace" in record, output_of(record)) for record in (i.record.load() for i in items().values())] == [
        (False, ""),
        (False, "support"),
    ]


ODD = ["", "\x00", "\ud800", "{", '"', "null", 0, -1, 1.5, 2**70, True, None, [], [[]], [{}], [None], {}, {"0": [{}]}]
USUAL = [*LANGFUSE[:2], trace_row("t1", "{}"), score("t1", 1), *LANGSMITH[:2]]
USUAL += map(json.loads, (SAMPLES / "phoenix.jsonl").read_text().splitlines()[:2])


@settings(max_examples=150)
@given(st.sampled_from(USUAL), st.randoms(use_true_random=True))
def test_any_value_in_an_exports_row_is_read_or_refused(offline_cli, row, random):
    row = copy.deepcopy(row)
    for holder in [row, *(value for value in row.values() if type(value) is dict and value)]:
        holder[random.choice(list(holder))] = random.choice(ODD)
    save("odd.jsonl", "".join(json.dumps(each) + "\n" for each in (LANGSMITH[1], row)))

    assert offline_cli("import", "odd.jsonl", "--dry-run", "--score", "thumbs").code in (0, 1, 2)


def test_a_data_frames_columns_may_be_in_any_letter_case(offline_cli):
    header, _, rows = (SAMPLES / "phoenix.csv").read_text().partition("\n")
    result = offline_cli("import", save("a.csv", f"{header.upper()}\n{rows}"), "--dry-run", "--json")
    assert json.loads(result.out)["counts"] == {"ok": 1, "degraded": 2, "failed": 0}


def test_an_export_that_a_spreadsheet_saved_keeps_its_counts_and_days(cli):
    lines = [
        "id;traceId;type;startTime;model;inputUsage;outputUsage;output",
        "a;t1;GENERATION;01/08/2026 10:00;gpt-4o;15.000;1.200;Sent.",
        "b;t2;GENERATION;21/08/2026 10:00;gpt-4o;;950;Sent.",
    ]
    first = imported(cli, save("a.csv", "\n".join(lines)), "--dry-run")["first"]
    assert [(row["created_at"][:10], row["input_tokens"], row["output_tokens"]) for row in first] == [
        ("2026-08-01", 15_000, 1_200),
        ("2026-08-21", None, 950),
    ]
    refusal = cli("import", save("b.csv", "\n".join(lines).replace("950", "#NAME?")))
    assert (refusal.code, 'line 3: output_usage is "#NAME?"' in refusal.err) == (2, True)
