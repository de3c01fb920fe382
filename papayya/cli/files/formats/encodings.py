"""Which encoding a file is in: UTF-8, unless it holds no UTF-8 and charset-normalizer recognises another."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable

from papayya.core.errors import Refused

WINDOWS = "cp1252"
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_RUN = re.compile(rb"[\x80-\xff]{2}")
_ACCENTED = re.compile(rb"[ -~]{0,12}[\x80-\xff]+[ -~]{0,12}")  # more plain text would hide how garbled it is


def named(name: str) -> str:
    try:
        "".encode(name)  # also refuses the codecs that are not text encodings
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise Refused(f'There is no encoding "{name}". Name one such as utf-8, cp1251 or shift_jis.') from None


def detect(chunks: Iterable[bytes]) -> str:
    """The library is not left to choose among all of these: it takes UTF-8 such as "café €5" for Windows-1252."""
    sample = b""
    for at, chunk in enumerate(chunks):  # the first accent may be in the last row
        if at == 0 and (chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in chunk[:4]):
            return _recognised(chunk[:64], _WIDE, threshold=1)
        if not chunk.isascii():
            if not chunk.decode(errors="ignore").isascii():
                return "utf-8"  # a row with a stray byte is named by `fault`
            sample = sample or b"\n".join(dict.fromkeys(_ACCENTED.findall(chunk)))
    # A sign by itself, as in "£5", looks garbled to the library, and other alphabets come in runs.
    return _recognised(sample, [WINDOWS], threshold=0.5 if _RUN.search(sample) else 10) if sample else "utf-8"


def _recognised(sample: bytes, candidates: list[str], threshold: float) -> str:
    """`threshold` is how garbled the text may look; clean text scores 0."""
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=candidates, threshold=threshold).best()
    return named(best.encoding if best else "utf-8")


def fault(text: str) -> str:
    """What is wrong with text that holds bytes which its encoding lacks; otherwise nothing."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return (
                "This row seems to be in another encoding, so some of its characters cannot be read. "
                "Save the file as UTF-8, or name its encoding, as in --encoding cp1251."
            )
    return ""
