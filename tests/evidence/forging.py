"""Editing a sealed run, and sealing it again as a forger would. It shares no code with the auditor."""

import hashlib
import json


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode(
        errors="backslashreplace"
    )


def sha(content):
    return hashlib.sha256(content).hexdigest()


def make_id(prefix, value):
    return f"{prefix}_v1_{sha(canonical(value))}"


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def load(run, name):
    content = (run / name).read_bytes()
    return [json.loads(line) for line in content.split(b"\n") if line] if name.endswith("l") else json.loads(content)


def save(run, name, value):
    (run / name).parent.mkdir(parents=True, exist_ok=True)
    (run / name).write_bytes(b"".join(canonical(line) + b"\n" for line in (value if name.endswith("l") else [value])))


def edit(run, name, change):
    change(value := load(run, name))
    save(run, name, value)


def edit_events(run, change):
    """`change` is given the list of events. They are numbered again afterwards."""
    header, *lines = load(run, "trace.jsonl")
    change(events := [line["event"] for line in lines])
    lines = [{"record": "trace_event", "event": event | {"idx": idx}} for idx, event in enumerate(events)]
    save(run, "trace.jsonl", [header, *lines])


def first(events, key):
    return next(event for event in events if key in event)


def files_of(run):
    return {path.relative_to(run).as_posix(): path.read_bytes() for path in sorted(run.rglob("*")) if path.is_file()}


def reseal_hashes(run, *, but=None):
    """The fingerprint and the manifest, from whatever files are there."""
    if but != "fingerprint.txt" and (run / "trace.jsonl").exists():
        (run / "fingerprint.txt").write_text(sha((run / "trace.jsonl").read_bytes()) + "\n")
    if but != "manifest.json":
        sealed = {name: sha(content) for name, content in files_of(run).items() if not name.startswith("replay/")}
        save(run, "manifest.json", without(sealed, "manifest.json"))


def reseal(run):
    """Every id and hash, from the spec upwards. The stored report is left as it is."""
    texts = {name: load(run, name) for name in ("spec.json", "plan.json", "trace.jsonl", "run_meta.json")}

    def rename(old, new):
        if old != new:
            texts.update(json.loads(json.dumps(texts).replace(old, new)))

    def parts(key):
        return [line["event"][key] for line in texts["trace.jsonl"][1:] if key in line["event"]]

    rename(texts["spec.json"]["id"], make_id("spec", without(texts["spec.json"], "id")))
    for index in range(len(texts["plan.json"]["nodes"])):
        node = texts["plan.json"]["nodes"][index]
        named = {"kind": node["kind"], "deps": node["dependencies"], "params": node["parameters"]}
        rename(node["id"], make_id("node", named))
    rename(texts["plan.json"]["id"], make_id("plan", without(texts["plan.json"], "id")))
    for call in parts("call"):
        named = {
            "step_id": call["step_id"],
            "i": call["call_idx"],
            "tool": call["tool_name"],
            "args": call["arguments"],
        }
        rename(call["id"], make_id("call", named))
    for index in range(len(parts("claim"))):
        claim = parts("claim")[index]
        rename(claim["structured"]["result_sha256"], result_hash(claim["statement"], claim["supports"]))
        rename(claim["id"], make_id("claim", without(parts("claim")[index], "id")))
    meta = texts["run_meta.json"]
    rename(meta["runtime_fingerprint"], sha(canonical(meta["runtime_descriptor"])))
    covered = {"plan": texts["plan.json"], "runtime_descriptor": meta["runtime_descriptor"]}
    covered["evidence_order"] = [evidence["id"] for evidence in parts("evidence")]
    rename(meta["invariant_checksum"], sha(canonical(covered)))
    header, *lines = texts["trace.jsonl"]
    rename(header["id"], make_id("trace", without(header, "id", "record") | {"events": [n["event"] for n in lines]}))
    meta = texts["run_meta.json"]
    meta["run_id"] = make_id("run", {key: meta[key] for key in ("spec_id", "preset", "seed", "runtime_fingerprint")})
    for name, value in texts.items():
        save(run, name, value)
    reseal_hashes(run)


def citation(support):
    return "{ref_id}:{span[0]}-{span[1]}:{snippet_sha256}".format(**support)


def result_hash(statement, supports):
    return sha(f"{statement}|{';'.join(citation(s) for s in supports if s['kind'] == 'evidence')}".encode())


def break_span(run):
    edit_events(run, lambda events: first(events, "claim")["claim"]["supports"][0].update(span=[0, 9_000]))
    reseal(run)
