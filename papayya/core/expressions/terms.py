"""The terms of an expression. Each says whether it holds for an item: True, False, or None if that cannot be told."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from papayya.core import paths
from papayya.core.answers import Answer, Node, answer_at
from papayya.core.conditions import Condition
from papayya.core.errors import Refused
from papayya.core.expressions import document as doc
from papayya.core.expressions.document import LINE, PATH, TEXT, VALUE
from papayya.core.facts import ItemFacts, structure_of
from papayya.core.findings import FOUND, PASSED, findings_of
from papayya.core.grading import grade
from papayya.core.record import OUTPUT, Record, holder
from papayya.core.tags import tags_of
from papayya.core.text import printable

ANSWER, INPUT, TAG = "answer", "input", "tag"
EQUALS, CONTAINS, STARTS, MATCHES = "", "~", "^", "/"
COMPARISONS = ("<=", ">=", "<", ">")
EACH, ANY_KEY = 0, 1  # in a path, beside its keys: `[]` and `*`
BLANKS = "[ \t\r\n]*"

Path = tuple[str | int, ...]
_VERBS = {EQUALS: "is", CONTAINS: "contains", STARTS: "starts with", MATCHES: "matches"}
_VERBS |= {"<": "is under", "<=": "is at most", ">": "is over", ">=": "is at least"}
_DENIALS = {CONTAINS: "does not contain", STARTS: "does not start with", MATCHES: "does not match"}


class Subject:
    """An item, as terms read it."""

    def __init__(self, record: Record, facts: ItemFacts | None = None) -> None:
        self.record, self._facts = record, facts

    @cached_property
    def facts(self) -> ItemFacts:
        return self._facts or ItemFacts(grade(self.record).steps, None, self.record.get("duration_ms"))

    def nodes(self, source: str, label: str) -> tuple[list[Node], bool]:
        """The values there, and whether they are all that there was."""
        record = self.record
        if source == TAG:
            tags = tags_of(record)
            whole = not record.get("purged") and not (label not in tags and label in (record.get("tags") or ()))
            return [("", doc.fit(tags[label]))] if label in tags else [], whole
        if source == INPUT:
            given, loss = record.get("input"), record.get("input_loss")
            if "input" not in record or record.get("input_source") == "none":
                return [], False
            answer = Answer(structure_of(given), given) if type(given) is str else Answer(given, None)
            return doc.searched_nodes(answer, loss), loss not in ("cut", "redacted")
        nodes, whole, steps = [], not record.get("running"), record["steps"]
        for position in (at for at, step in enumerate(steps) if step["label"] == label and "error" not in step):
            found, loss = answer_at(steps, position), holder(steps, position).get("output_loss")
            nodes += doc.searched_nodes(found, loss) if found else []
            whole = whole and found is not None and loss not in ("cut", "redacted")
        return nodes, whole


@dataclass(frozen=True)
class Term:
    at: tuple[int, int] = field(default=(0, 0), compare=False, kw_only=True)  # where it stands in its expression

    @property
    def narrows(self) -> bool:
        """Whether it speaks of what a fix cannot change, and so is no symptom."""
        return False

    def holds(self, item: Subject) -> bool | None:
        raise NotImplementedError

    def sentence(self) -> str:
        raise NotImplementedError

    def denial(self) -> str:
        return f"it is not so that {self.sentence()}"


@dataclass(frozen=True)
class Value(Term):
    """A test of the values in the answers of the steps with one label, in the input, or in the tag named `label`."""

    source: str
    label: str
    path: Path
    operator: str
    operand: Any  # text, a Decimal, a truth value or None

    @property
    def narrows(self) -> bool:
        return self.source != ANSWER

    @property
    def is_numeric(self) -> bool:
        return type(self.operand) is Decimal

    def holds(self, item: Subject) -> bool | None:
        nodes, whole = item.nodes(self.source, self.label)
        found = any(map(self.matches, nodes))
        has_vector = self.is_numeric and any(type(value) is list for _, value in nodes)
        return True if found else False if whole and not has_vector else None

    def matches(self, node: Node) -> bool:
        path, value = node
        if self.operator != MATCHES:
            return type(value) is not list and bool(re.match(self.pattern, doc.line_of(self.label, node)))
        reached = type(value) is str and re.fullmatch(self.path_pattern, path)
        return bool(reached) and any(map(compiled(self.operand).search, _unhidden(value)))

    @cached_property
    def path_pattern(self) -> str:
        """A test of text reaches everything under its path. The others are of the value at the path itself."""
        parts = list(self.path)
        while parts[-1:] == [EACH]:
            parts.pop()
        any_key = rf"(\\.|[^.\[\\{VALUE}])+"
        pattern = _joined(parts, lambda key: re.escape(doc.key_in_a_path(key)), r"\.", r"\[\]", any_key)
        if self.operator not in (CONTAINS, STARTS, MATCHES):
            return pattern
        return rf"{pattern}([.\[][^{VALUE}]*)?" if parts else f"[^{VALUE}]*"

    @cached_property
    def pattern(self) -> str:
        """Matches a document's line. Python and PostgreSQL read it alike."""
        head = f"{LINE}{re.escape(self.label)}{PATH}{self.path_pattern}{VALUE}"
        if self.operator in COMPARISONS:
            return head + doc.numbers_pattern(self.operator, self.operand)
        if self.operator == EQUALS:
            return head + re.escape(self.needle)
        return f"{head}[0-9a-f]+{TEXT}{BLANKS if self.operator == STARTS else f'[^{LINE}]*'}{re.escape(self.needle)}"

    @property
    def line(self) -> str | None:
        """The one line that `pattern` matches, where there is only one."""
        if self.operator != EQUALS or ANY_KEY in self.path:
            return None
        path = doc.bare(_joined(self.path, doc.key_in_a_path, ".", "[]", ""))
        return f"{LINE}{self.label}{PATH}{path}{VALUE}{self.needle}"

    @property
    def opening(self) -> str:
        """For STARTS: its pattern over a document's `output`."""
        return VALUE + BLANKS + re.escape(self.needle)

    @property
    def needle(self) -> str:
        """What every line that `pattern` matches holds, which is much quicker to look for."""
        if self.operator in COMPARISONS:
            return "#"
        return doc.spelt(self.operand) + LINE if self.operator == EQUALS else doc.fold(self.operand)

    @property
    def shape_path(self) -> str:
        """Its path as facts list it."""
        return doc.bare(_joined(self.path, paths.segment, ".", "[]", paths.ANY_KEY))

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where it is in a text that is shown, such as a value or its JSON."""
        if self.operator == MATCHES:
            return [found.span() for found in compiled(self.operand).finditer(doc.fit(text)) if found.group()]
        if type(self.operand) is not str:
            return []
        if text.isascii():
            return [found.span() for found in re.finditer(re.escape(doc.fold(self.operand)), text.lower()) if found[0]]
        folded = [doc.fold(character) for character in text]
        places = [at for at, piece in enumerate(folded) for _ in piece]
        found = re.finditer(re.escape(doc.fold(self.operand)), "".join(folded)) if self.operand else ()
        return [(places[one.start()], places[one.end() - 1] + 1) for one in found]

    @property
    def place(self) -> str:
        start = {INPUT: INPUT, TAG: f"tag.{name_in_a_term(self.label)}"}.get(self.source) or step_in_a_term(self.label)
        return _joined([ANY_KEY, *self.path], name_in_a_term, ".", "[]", "*").replace("*", start, 1)

    @property
    def _operand(self) -> str:
        if self.operator == MATCHES:
            return "/" + re.sub(r"\\.|/", lambda found: r"\/" if found[0] == "/" else found[0], self.operand) + "/"
        return str(self.operand) if self.is_numeric else quoted(self.operand)

    def sentence(self) -> str:
        return f"{self.place} {_VERBS[self.operator]} {self._operand}"

    def denial(self) -> str:
        verb = _DENIALS.get(self.operator) or _VERBS[self.operator].replace("is", "is not")
        return f"{self.place} {verb} {self._operand}"

    def __str__(self) -> str:
        return f"{self.place}:{self.operator.strip(MATCHES)}{self._operand}"


@dataclass(frozen=True)
class Meets(Term):
    label: str
    condition: Condition

    def holds(self, item: Subject) -> bool | None:
        found = self.condition.holds_in(item.facts, self.label)
        return found or None if item.record.get("running") else found

    def sentence(self) -> str:
        return f'the "{self.label}" step {self.condition.sentence()}'

    def __str__(self) -> str:
        name, _, key = str(self.condition).partition(":")
        spelling = f"{name}:{key if re.fullmatch(_BARE_KEY, key) else quoted(key)}" if key else f"is:{name}"
        return spelling if self.label == OUTPUT else f"{step_in_a_term(self.label)}:{spelling}"


@dataclass(frozen=True)
class Found(Term):
    """The user's check of this name objects to the item."""

    name: str

    def holds(self, item: Subject) -> bool | None:
        finding = findings_of(item.record).get(self.name)
        return {FOUND: True, PASSED: False}.get(finding["result"]) if finding else None

    def sentence(self) -> str:
        return f'the check "{self.name}" objects'

    def __str__(self) -> str:
        return f"check:{name_in_a_term(self.name)}"


_BARE_KEY = r"\w[\w.:\[\]*-]*|\[\][\w.:\[\]*-]*"


def quoted(value: Any) -> str:
    return re.sub(r"(?s).", _escaped, json.dumps(value, ensure_ascii=False))


def _escaped(found: re.Match[str]) -> str:
    return found[0] if printable(found[0]) == found[0] else f"\\u{ord(found[0]):04x}"


def name_in_a_term(name: str) -> str:
    return name if re.fullmatch(r"\w[\w-]*", name) else quoted(name)


def step_in_a_term(label: str) -> str:
    return OUTPUT if label == OUTPUT else f"step.{name_in_a_term(label)}"


def path_from(written: str) -> Path:
    """From the way in which facts and documents spell one."""
    special: dict[str, str | int] = {"[]": EACH, paths.ANY_KEY: ANY_KEY, '""': ""}
    return tuple(special.get(part, re.sub(r"\\(.)", r"\1", part)) for part in paths.parts_of(written))


@lru_cache(maxsize=64)
def compiled(pattern: str) -> Any:
    """RE2 takes time in proportion to the text, whatever the pattern."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(doc.fit(pattern), options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace")
        raise Refused(
            f"This regular expression cannot be used: {why}. RE2 has no lookaround or backreferences."
        ) from None


def _unhidden(text: str) -> list[str]:
    return list(filter(None, text.split(TEXT))) if TEXT in text else [text]


def _joined(parts: Any, name: Any, dot: str, each: str, any_key: str) -> str:
    pieces = [each if part == EACH else dot + (any_key if part == ANY_KEY else name(part)) for part in parts]
    return "".join(pieces).removeprefix(dot)
