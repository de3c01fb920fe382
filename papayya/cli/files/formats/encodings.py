"""Which encoding a file is in."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterator

from papayya.core.errors import Refused

WINDOWS = "cp1252"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UNDECODED = re.compile("[\udc80-\udcff]+")
_DECODED = re.compile("[^\x00-\x7f\udc80-\udcff]")
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x1a]")
_SETTLE = "Save the file as UTF-8, or name its encoding, as in --encoding cp1251."


def named(name: str) -> str:
    try:
        "".encode(name)  # also refuses the codecs that are not text encodings
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise Refused(f'There is no encoding "{name}". Name one such as utf-8, cp1251 or shift_jis.') from None


def detect(chunks: Iterator[bytes], name: str) -> str:
    """Reads the whole file where it has no mark, since its first accent may be in its last row."""
    first = next(chunks, b"")
    start = first[:4096]
    if marked := next((encoding for mark, encoding in _MARKS if start.startswith(mark)), None):
        return marked
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(_CONTROLS.findall(start)) > max(8, len(start) / 25):
        raise Refused(f"{name} is not text. Give JSON Lines, JSON, CSV, TSV or xlsx.")
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    has_utf8, strays, in_words = False, 0, 0
    for chunk in itertools.chain([first], chunks, [b""]):
        text = decoder.decode(chunk, final=not chunk)
        has_utf8 = has_utf8 or (not text.isascii() and bool(_DECODED.search(text)))
        if fault(text):
            runs = [len(run) for run in _UNDECODED.findall(text)]
            strays, in_words = strays + sum(runs), in_words + sum(run for run in runs if run > 2)
    if has_utf8 or not strays:
        return "utf-8"  # the rows that are not are named one by one
    if in_words > strays / 3:  # Western accents come one or two at a time; other scripts fill whole words
        raise Refused(f"{name} is neither UTF-8 nor Windows-1252. {_SETTLE}")
    return WINDOWS


def fault(text: str) -> str:
    """What is wrong with text that holds bytes which its encoding lacks; otherwise nothing."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return f"This row is in another encoding than the file was read in. {_SETTLE}"
    return ""
