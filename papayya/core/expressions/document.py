"""An answer as searchable text. The server stores it, and terms are patterns over it, in SQL and in Python alike.

There is one line for each value:

    LINE label PATH path VALUE checksum TEXT folded text
    LINE label PATH path VALUE #number          in a spelling that sorts as the numbers do
    LINE label PATH path VALUE =true

The separators are control characters, which `fold` never gives, so a phrase cannot run from one value into the next.
"""

from __future__ import annotations

import re
import unicodedata
import zlib
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from papayya.core.answers import Answer, Node, answer_at, is_vector, nodes_of
from papayya.core.credentials import LEFT_OUT
from papayya.core.record import Record, holder
from papayya.core.tags import REDACTED

TEXT, PATH, LINE, VALUE = "\x1c\x1d\x1e\x1f"
NUMBERS, TAG = "#", "@"  # before a name in `Document.unread`: only its numbers are unread; it is a tag's

_UNFIT = re.compile("[\x00\x1c-\x1f\ud800-\udfff]")
_SPECIAL = re.compile(r"[.\[\]*\\]")
_CONSTANTS = {True: "=true", False: "=false", None: "=null"}
_NINES_COMPLEMENT = str.maketrans("0123456789", "9876543210")


class Document(NamedTuple):
    output: str  # the texts of the last step alone, each after VALUE, which is all that most searches read
    lines: str  # of every step
    unread: str  # `unread_mark` of each label that has an answer which is not all here


def document_of(record: Record) -> Document:
    steps = record["steps"]
    lines, unread, values = [], [], list[tuple[str, str]]()
    for position, step in enumerate(steps):
        label, loss = step["label"], holder(steps, position).get("output_loss")
        answer = answer_at(steps, position)
        if "error" not in step and (answer is None or loss in ("cut", "redacted")):
            unread.append(unread_mark(label))
        if not step.get("echo") or answer is None or not values:
            nodes = searched_nodes(answer, loss) if answer else []
            values = [(path, _spelt(value)) for path, value in nodes if type(value) is not list]
        if len(values) < len(nodes):
            unread.append(unread_mark(label, NUMBERS))
        lines += [f"{LINE}{label}{PATH}{path}{VALUE}{value}" for path, value in values]
    if type(tags := record.get("tags")) is dict:
        unread += [unread_mark(fit(name), TAG) for name, value in tags.items() if value == REDACTED]
    output = "".join([VALUE + value[9:] for _, value in values if value[0] not in "#="])
    return Document(output, "".join(lines) + LINE, "".join(dict.fromkeys(unread)))


def line_of(label: str, node: Node) -> str:
    return f"{LINE}{label}{PATH}{node[0]}{VALUE}{_spelt(node[1])}{LINE}"


def searched_nodes(answer: Answer, loss: str | None = None) -> list[Node]:
    """The values that a search sees, and any embedding. A list's elements go by the list's own path."""
    nodes = [("", answer.value)] if type(answer.value) is str else nodes_of(answer.value, key_in_a_path)
    found = [
        (bare(path), _unmarked(value, loss) if type(value) is str else value)
        for path, value in nodes
        if type(value) not in (dict, list) or is_vector(value)
    ]
    if answer.text is not None and answer.value is not answer.text and (not found or "```" in answer.text[:20]):
        found.append(("", _unmarked(answer.text, loss)))  # the fence, or the brackets, are in no value
    return found


def unread_mark(name: str, kind: str = "") -> str:
    return f"{LINE}{kind}{PATH}{name}{LINE}"


def fold(text: str) -> str:
    """Equal for texts that differ only in letter case, or in how their accents are composed."""
    return _fold(fit(text))


def fit(text: str) -> str:
    """Without the separators, or what a database refuses."""
    return text if text.isprintable() else _UNFIT.sub("\ufffd", text)


def bare(path: str) -> str:
    while path.endswith("[]"):
        path = path[:-2]
    return path


@lru_cache(maxsize=4096)
def key_in_a_path(key: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", fit(key)) or '""'


def spelt(value: Any) -> str:
    return _spelt(fit(value) if type(value) is str else value)


def _unmarked(text: str, loss: str | None) -> str:
    text = fit(text).replace(LEFT_OUT, TEXT)
    return text.replace(REDACTED, TEXT) if loss == "redacted" else text


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    turkish = text.casefold().replace("i\N{COMBINING DOT ABOVE}", "i").replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    return unicodedata.normalize("NFC", turkish)


def _spelt(value: Any) -> str:
    if type(value) is str:
        return f"{zlib.crc32(value.encode()):08x}{TEXT}{_fold(value)}"
    return _CONSTANTS[value] if value is None or type(value) is bool else _sortable(value)


@lru_cache(maxsize=4096)
def _sortable(number: int | float | Decimal) -> str:
    """A sign, an exponent and the digits. The last character sorts after any digit, or before, as the sign needs."""
    exact = Decimal(str(number))
    if not exact:
        return "#1/"
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    size = f"{min(exact.adjusted() + 5_000, 9_999):04}{digits}" if exact.is_finite() else "9999"
    return f"#2{size}/" if exact > 0 else f"#0{size.translate(_NINES_COMPLEMENT)}:"


def numbers_pattern(operator: str, number: Decimal) -> str:
    """Matches the start of the spelling of each number that compares so with `number`."""
    bound = _sortable(number)
    choices = [bound] if "=" in operator else []
    for at, character in enumerate(bound[1:], 1):
        first, last = ("/", chr(ord(character) - 1)) if "<" in operator else (chr(ord(character) + 1), ":")
        if first <= last:
            choices.append(f"{bound[:at]}[{first}-{last}]")
    return f"({'|'.join(choices)})"
