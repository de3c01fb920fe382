"""Which encoding a file is in: UTF-16 or UTF-32 if it starts so, Windows-1252 if it has only that, or else UTF-8."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable

from papayya.core.errors import Refused

WINDOWS = "cp1252"
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WORDS = re.compile(rb"[\x80-\xff]{3,}")  # Western accents come one or two at a time, and other scripts fill words
_ACCENTS = re.compile(rb"[\x80-\xff]")


def named(name: str) -> str:
    try:
        "".encode(name)  # also refuses the codecs that are not text encodings
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise Refused(f'There is no encoding "{name}". Name one such as utf-8, cp1251 or shift_jis.') from None


def detect(chunks: Iterable[bytes]) -> str:
    """The library is asked only where it is reliable: in a short file it takes UTF-8 or Cyrillic for Windows-1252."""
    accents = in_words = 0
    for at, chunk in enumerate(chunks):  # the first accent may be in the last row
        if at == 0 and (chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in chunk[:4]):
            from charset_normalizer import from_bytes

            best = from_bytes(chunk[:64], cp_isolation=_WIDE, threshold=1).best()
            return named(best.encoding if best else "utf-8")
        if not chunk.isascii():
            if not chunk.decode(errors="ignore").isascii():
                return "utf-8"  # a row with a stray byte is named by `fault`
            accents += len(_ACCENTS.findall(chunk))
            in_words += sum(map(len, _WORDS.findall(chunk)))
    return WINDOWS if accents > 3 * in_words else "utf-8"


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
