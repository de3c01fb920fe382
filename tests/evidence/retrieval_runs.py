"""A small stand-in for the other producer: one corpus-backed, five-step run. It shares no code with the auditor."""

import json
import re
from collections import Counter

from tests.evidence.forging import canonical, citation, make_id, reseal, result_hash, save, sha

DOCUMENTS = {
    "hives": "Keepers open hives in spring. Smoke calms the colony.",
    "honey": "Honey is capped when ripe. Crème de miel is whipped.\u2028It keeps for years.",
    "wax": "Wax melts at about 63 degrees. " * 4,
}
STEPS = ("understand", "gather", "derive", "verify", "finalize")
CHECKS = (
    *("core_invariants", "tool_linkage", "claim_justifications", "derived_claim_grounding", "reasoning_trace"),
    *("insufficient_reasoning", "finalize_present", "required_steps", "evidence_hashes", "support_spans"),
)
SIZE, OVERLAP = 80, 20


def retrieval_run(run, question="When is honey ripe?", top_k=2, seed=7):
    """With `top_k=1` there is too little evidence for a claim. Ids are placeholders until `reseal` computes them."""
    chunks, provenance = _provenance(run)
    constraints = {"needs_retrieval": True, "top_k": top_k, "corpus_path": "bees.jsonl"}
    spec = {"id": "<spec>", "description": question, "constraints": constraints, "expected": None, "version": 1}
    save(run, "spec.json", spec | {"expected_output_type": "Claim"})
    request = {"tool_name": "retrieve", "arguments": {"query": question, "top_k": top_k}}
    nodes = [
        {
            "id": f"<{kind}>",
            "kind": kind,
            "dependencies": [f"<{STEPS[n - 1]}>"] if n else [],
            "parameters": {"preset": "careful"},
            "step": {"kind": kind, "notes": f"The {kind} step.", "tool_requests": [request] * (kind == "gather")},
        }
        for n, kind in enumerate(STEPS)
    ]
    save(run, "plan.json", {"id": "<plan>", "problem": question, "spec_id": "<spec>", "nodes": nodes, "edges": []})
    events, traced = _events(run, question, request, chunks[:top_k], provenance)
    runtime = {"kind": "LocalBM25Runtime", "mode": "live"}
    hashes = {"runtime_fingerprint": "<runtime>", "invariant_checksum": "<checksum>"}
    metadata = {"reasoning_policy": {"min_supports_per_claim": 2}, "retrieval_provenance": provenance, **traced}
    metadata |= {"run_meta": {"seed": seed, "runtime_kind": runtime["kind"], "mode": "live"}, **hashes}
    named = {"spec_id": "<spec>", "plan_id": "<plan>", "schema_version": 1}
    header = {"record": "trace_header", "id": "<trace>", "metadata": metadata, "fingerprint_algo": "sha256", **named}
    header |= {"runtime_protocol_version": 1, "canonicalization_version": 1}
    lines = [{"record": "trace_event", "event": event | {"idx": idx}} for idx, event in enumerate(events)]
    save(run, "trace.jsonl", [header, *lines])
    tools = [{"name": "retrieve", "version": "2.0.0", "config_fingerprint": make_id("toolcfg", provenance)}]
    meta = {"trace_id": "<trace>", "preset": "careful", "seed": seed, "producer_version": "0.3.9", "runtime": runtime}
    save(run, "run_meta.json", meta | named | hashes | {"runtime_descriptor": runtime | {"tools": tools}})
    report = {"checks": [{"name": n, "passed": True, "details": None, "metrics": {}} for n in CHECKS], "failures": []}
    summary = {"failures": 0.0, "checks_failed": 0.0, "checks_total": 10.0}
    save(run, "verify.json", report | {"id": sha(canonical(report)), "trace_id": None, "summary_metrics": summary})
    reseal(run)
    return run


def _provenance(run):
    (run / "provenance/index").mkdir(parents=True)
    corpus = "".join(json.dumps({"doc_id": id, "text": text}) + "\n" for id, text in DOCUMENTS.items()).encode()
    (run / "provenance/corpus.jsonl").write_bytes(corpus)
    chunks, rows = [], []
    for id, text in DOCUMENTS.items():
        for start in range(0, max(len(text) - OVERLAP, 1), SIZE - OVERLAP):
            window, before = text[start : start + SIZE], len(text[:start].encode())
            row = {"chunk_id": sha(window.encode()), "doc_id": id, "doc_sha256": sha(text.encode())}
            row |= {"start_byte": before, "end_byte": before + len(window.encode())}
            rows.append(row | {"chunk_sha256": row["chunk_id"]})
            chunks.append(row | {"text": window, "title": None, "source": None})
    save(run, "provenance/chunks.jsonl", rows)
    counts = [Counter(re.findall("[a-z0-9_]+", chunk["text"].lower())) for chunk in chunks]
    sizes = {"chunk_chars": SIZE, "overlap_chars": OVERLAP, "max_chunks": None, "max_docs": None}
    index = {"schema_version": 1, "corpus_sha256": sha(corpus), "chunks": chunks, "doc_tf": counts, **sizes}
    index |= {"df": Counter(t for c in counts for t in c), "avgdl": sum(c.total() for c in counts) / len(counts)}
    (run / "provenance/index/bm25_index.json").write_bytes(canonical(index))
    settings = sizes | {"k1": 1.2, "b": 0.75, "tokenizer": "unicode_word", "corpus_max_bytes": None}
    settings |= {"parallel_scoring": False, "lazy_index": False}
    hashes = {"corpus_sha256": sha(corpus), "index_sha256": sha(canonical(index))}
    provenance = settings | hashes | {"config_sha256": sha(canonical(settings)), "schema_version": 1}
    save(run, "provenance/retrieval_provenance.json", provenance)
    return chunks, provenance


def _events(run, question, request, chunks, provenance):
    (run / "evidence").mkdir()
    found, evidence, supports, sentences = [], [], [], []
    for chunk in chunks:
        span, content = [chunk["start_byte"], chunk["end_byte"]], chunk["text"].encode()
        item = {"uri": f"corpus://{chunk['doc_id']}#{span[0]}-{span[1]}", "span": span, "chunk_id": chunk["chunk_id"]}
        found.append(item | {"text": chunk["text"]})
        id = make_id("ev", item | {"sha256": sha(content)})
        evidence.append(item | {"id": id, "sha256": sha(content), "content_path": f"evidence/{id}.txt"})
        (run / f"evidence/{id}.txt").write_bytes(content)
        quote = content[: content.index(b".") + 1]
        cited = {"ref_id": id, "span": [0, len(quote)], "snippet_sha256": sha(quote)}
        supports.append({"kind": "evidence", "hash_algo": "sha256", **cited})
        sentences.append(f"{quote.decode()} [evidence:{citation(cited)}]")
    statement, ids = " ".join(sentences), [each["id"] for each in evidence]
    hashed = result_hash(statement, supports)
    claim = {"id": "<claim>", "statement": statement, "status": "proposed", "confidence": 0.7, "supports": supports}
    claim |= {"claim_type": "derived", "structured": {"result_sha256": hashed}}
    claims = ["<claim>"] if len(chunks) >= 2 else []
    call = request | {"id": "<call>", "step_id": "<gather>", "call_idx": 0}
    result = {"call_id": "<call>", "success": True, "error": None}
    within = {
        "gather": [
            {"kind": "tool_called", "call": call},
            {"kind": "tool_returned", "result": result | {"result": {"evidences": found, "provenance": provenance}}},
            *({"kind": "evidence_registered", "evidence": each} for each in evidence),
        ],
        "derive": [{"kind": "claim_emitted", "claim": claim} for _ in claims],
    }
    too_few = {"type": "insufficient_evidence", "reason": "insufficient_evidence", "retrieved": 1, "required": 2}
    ending = {"final_answer": statement, "uncertainty": None}
    outputs = [
        {"normalized_question": question, "assumptions": [], "task_type": "generic"},
        {"evidence_ids": ids, "retrieval_queries": [question], "retrieval_provenance": provenance},
        {"claim_ids": claims} if claims else too_few,
        {"validated_claim_ids": claims, "rejected_claim_ids": [], "missing_support_claim_ids": []},
        {
            "final_claim_ids": claims,
            **(ending if claims else {"final_answer": None, "uncertainty": "No validated claim"}),
        },
    ]
    events = []
    for kind, output in zip(STEPS, outputs, strict=True):
        finish = {"kind": "step_finished", "output": {"type": kind} | output}
        events += [e | {"step_id": f"<{kind}>"} for e in ({"kind": "step_started"}, *within.get(kind, ()), finish)]
    traced = {"question": question, "evidence_ids": ids, "result_sha256": hashed, "reasoning_trace_sha256": hashed}
    return events, {"reasoning_trace": traced} if claims else {}
