"""The pinned corpus of a retrieval run, and whether its chunks, index and provenance follow from it."""

from __future__ import annotations

import codecs
import contextlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from papayya.core.sealing import digest, sha
from papayya.evidence.format import layout
from papayya.evidence.format.findings import Unreadable, short
from papayya.evidence.format.folder import Folder
from papayya.evidence.format.layout import CHUNKS, CORPUS, INDEX, PROVENANCE, TRACE
from papayya.evidence.format.reading import Json, Trace, parse, shaped

_SETTINGS = (
    *("chunk_chars", "overlap_chars", "k1", "b", "tokenizer"),
    *("max_chunks", "max_docs", "corpus_max_bytes", "parallel_scoring", "lazy_index"),
)
_ROW = {"chunk_id": str, "chunk_sha256": str, "start_byte": int, "end_byte": int, "*": object}
_DOCUMENT = {"doc_id": object, "text": str, "*": object}
_TOKEN = re.compile("[A-Za-z0-9_]+")


def stored_chunks(folder: Folder, wanted: Collection[str]) -> dict[str, Json]:
    """The last row for each of the `wanted` ids, as far as the file can be read."""
    rows = {}
    with contextlib.suppress(Unreadable):
        for row in _lines(folder, CHUNKS, _ROW):
            if row["chunk_id"] in wanted:
                rows[row["chunk_id"]] = row
    return rows


def pin_faults(folder: Folder, trace: Trace) -> Iterator[tuple[str, str]]:
    """The files that a replay needs and does not have, each with what is wrong."""
    stated = trace.metadata.get("retrieval_provenance")
    if stated is None:
        for path in (CORPUS, INDEX, PROVENANCE):
            if path in folder.files:
                yield path, "is here, but the trace's header pins no corpus"
        return
    for path, key in ((CORPUS, "corpus_sha256"), (INDEX, "index_sha256")):
        if problem := folder.problem(path, stated.get(key)):
            yield path, problem
    try:
        if digest(parse(folder.read(PROVENANCE))) != digest(stated):
            yield PROVENANCE, "differs from the copy in the trace's header"
    except Unreadable as why:
        yield PROVENANCE, str(why)


def faults(folder: Folder, trace: Trace) -> Iterator[tuple[str, str]]:
    unpinned = dict(pin_faults(folder, trace))
    yield from unpinned.items()
    if (stated := trace.metadata.get("retrieval_provenance")) is None:
        return
    size, overlap = stated.get("chunk_chars"), stated.get("overlap_chars")
    if stated.get("config_sha256") != digest({key: stated.get(key) for key in _SETTINGS}):
        yield TRACE, "pins retrieval settings that do not hash to their config_sha256"
    if type(size) is not int or type(overlap) is not int or size < 1 or overlap < 0:
        yield TRACE, "pins chunk sizes that are not whole numbers in range"
        return
    path = CHUNKS
    try:
        rows = list(_lines(folder, path, _ROW))
        if CORPUS in unpinned:
            return
        path = CORPUS
        chunks = _chunks(folder, size, overlap if overlap < size else size // 4, len(rows), _is_capped(stated))
        if _is_capped(stated):  # the format does not say which chunks a cap keeps
            kept = {(str(row.get("doc_id")), row["start_byte"]) for row in rows}
            chunks = [chunk for chunk in chunks if (chunk["doc_id"], chunk["start_byte"]) in kept]
        if rows != [_row(chunk) for chunk in chunks]:
            yield CHUNKS, "does not hold the chunks of the pinned corpus"
        elif strange := {each["chunk_id"] for each in trace.evidence} - {row["chunk_id"] for row in rows}:
            yield TRACE, f"has evidence from the chunk {short(min(strange))}, which is not in the pinned corpus"
        path = INDEX
        if INDEX not in unpinned and (part := _index_fault(shaped(parse(folder.read(path)), dict), chunks, stated)):
            yield INDEX, f"is not the index of the pinned corpus: its {part} differs"
    except Unreadable as why:
        yield path, str(why)


def _is_capped(stated: Json) -> bool:
    return any(stated.get(cap) is not None for cap in ("max_chunks", "max_docs"))


def _lines(folder: Folder, path: str, shape: Any) -> Iterator[Json]:
    for number, line in enumerate(folder.read(path).removeprefix(codecs.BOM_UTF8).split(b"\n"), 1):
        if line.strip():
            yield shaped(parse(line, f" on line {number}"), shape, f" on line {number}")


def _chunks(folder: Folder, size: int, overlap: int, stored: int, capped: bool) -> list[Json]:
    chunks: list[Json] = []
    room = layout.PARSED_BYTES  # the index holds every chunk, so no readable one has more
    for document in sorted(_lines(folder, CORPUS, _DOCUMENT), key=lambda each: str(each["doc_id"]).strip()):
        text, offset = document["text"], 0
        of_document = {"doc_id": str(document["doc_id"]).strip(), "doc_sha256": sha(_utf8(text))}
        for start in range(0, len(text), size - overlap):
            content = _utf8(window := text[start : start + size])
            span = {"start_byte": offset, "end_byte": offset + len(content)}
            chunks.append({"chunk_id": sha(content), "text": window, **span, **of_document})
            if (room := room - len(content) - 200) < 0 or (len(chunks) > stored and not capped):
                return chunks
            if start + size >= len(text):
                break
            offset += len(_utf8(window[: size - overlap]))
    return chunks


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _row(chunk: Json) -> Json:
    return {key: value for key, value in chunk.items() if key != "text"} | {"chunk_sha256": chunk["chunk_id"]}


def _index_fault(index: Json, chunks: list[Json], stated: Json) -> str:
    counts = [Counter(token.lower() for token in _TOKEN.findall(chunk["text"])) for chunk in chunks]
    expected = {
        "corpus_sha256": stated["corpus_sha256"],
        "chunk_chars": stated["chunk_chars"],
        "doc_tf": counts,
        "df": Counter(token for count in counts for token in count),
        **({"avgdl": sum(count.total() for count in counts) / len(counts)} if counts else {}),
    }
    listed = index.get("chunks")
    if type(listed) is not list or len(listed) != len(chunks):
        return "list of chunks"
    if not all(type(row) is dict and row == row | chunk for row, chunk in zip(listed, chunks, strict=True)):
        return "list of chunks"
    return next((key for key, value in expected.items() if index.get(key) != value), "")
