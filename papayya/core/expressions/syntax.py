"""Reading an expression. A mistake is shown at its place, with the nearest right spelling."""

from __future__ import annotations

import json
import re
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from papayya.core import limits
from papayya.core.conditions import KINDS, Condition, ItemCondition
from papayya.core.errors import Refused
from papayya.core.expressions import terms
from papayya.core.expressions.terms import Found, Meets, Term, Value, quoted
from papayya.core.expressions.tree import Expression, Group, negated, terms_of
from papayya.core.record import OUTPUT
from papayya.core.text import clip, printable, storable, suggestion

_GRAMMAR = r"""
    ?any: every (_OR every)*
    ?every: one (_AND? one)*
    ?one: _NOT one -> negation | "(" any ")" | TERM
    _OR.2: /or(?![^\s(])/i
    _AND.2: /and(?![^\s(])/i
    _NOT.2: /-|not(?![^\s(])/i
    TERM: /("(\\.|[^"\\])*"|(?<=:)\/(\\.|[^\/\\])*\/|[^\s()"])+/s
    %ignore /\s+/
"""
_QUOTED = r'"(?:\\.|[^"\\])*"'
_PART = re.compile(rf'\[\]|\.(?:{_QUOTED}|[^.:\["]+)', re.DOTALL)
_TERM = re.compile(rf"(\w+)((?:{_PART.pattern})*):(.*)", re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?([eE][-+]?[0-9]{1,3})?")
_CONSTANTS = {"true": True, "false": False, "null": None}
_SUBJECTS = ("output", "input", "step", "tag", "check")
_SLIPS = {  # the habits of other search bars, which would otherwise be read as text and select nothing
    "[~^]?['\u2018\u201c\u201e]": 'Only straight double quotes hold a text together, as in output:~"as an ai".',
    "![=~]": "To negate a term, put - before it, as in -output.total:0.",
    "=": "The colon already means equal, as in output.total:0.",
    r'(?![~^"])(\*|.*\*\Z)': "A value has no wildcard. Write :~ before a phrase, or :^ before an opening.",
}
_SHOWN = 50  # characters on each side of a mistake


@lru_cache(maxsize=256)
def parse(text: str) -> Expression:
    import lark

    if len(text) > limits.EXPRESSION_CHARS:
        raise Refused(
            f"The expression has {len(text):,} characters. Shorten it to {limits.EXPRESSION_CHARS:,}.",
            code="bad_expression",
        )
    if unfit := re.search("[\x00\ud800-\udfff]", text):
        raise mistake(text, unfit.span(), rf"Write this character as \u{ord(unfit[0]):04x}, inside quotes.")
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedCharacters as error:
        raise mistake(
            text, (error.pos_in_stream or 0, len(text)), 'This quote is never closed. End it with ".'
        ) from None
    except lark.UnexpectedToken as error:
        if error.token.type != "$END":
            said = "This bracket closes nothing, or nothing is in it." if error.token == ")" else "A term belongs here."
            raise mistake(text, (error.token.start_pos, error.token.end_pos), said) from None
        said = "A bracket is still open. Close it with )." if "RPAR" in error.expected else "A term is missing here."
        raise mistake(text, (len(text), len(text)), said) from None
    expression = _build(text, tree, 0)
    if len(found := list(terms_of(expression))) > limits.EXPRESSION_TERMS:
        raise mistake(text, found[-1].at, f"An expression has at most {limits.EXPRESSION_TERMS} terms.")
    return expression


def mistake(text: str, at: tuple[int, int], message: str) -> Refused:
    start, end = at
    before = ("…" if start > _SHOWN else "") + printable(text[max(start - _SHOWN, 0) : start])
    part = clip(text[start:end], 2 * _SHOWN)
    shown = f"  {before}{part}{clip(text[end:], _SHOWN)}\n  {' ' * len(before)}{'^' * (len(part) or 1)}"
    return Refused(f"{message}\n{shown}", code="bad_expression", column=start + 1)


@cache
def _parser() -> Any:
    import lark

    return lark.Lark(_GRAMMAR, start="any", parser="lalr", lexer="basic")


def _build(text: str, node: Any, depth: int) -> Expression:
    if isinstance(node, str):
        token: Any = node
        at = (token.start_pos, token.end_pos)
        try:
            return _term(str(token), at)
        except Refused as refusal:
            raise mistake(text, at, refusal.message) from None
    if depth == limits.EXPRESSION_DEPTH:
        raise mistake(text, (0, len(text)), f"An expression nests at most {limits.EXPRESSION_DEPTH} levels deep.")
    parts = tuple(_build(text, child, depth + 1) for child in node.children)
    return negated(parts[0]) if node.data == "negation" else Group(node.data == "every", parts)


def _term(text: str, at: tuple[int, int]) -> Term:
    if text in KINDS:
        return _condition(OUTPUT, text, at)
    if not (found := _TERM.fullmatch(text)):
        raise Refused(_advice(text))
    subject, rest = found[1], found[3]
    path = [_part(part) for part in _PART.findall(found[2])]
    if subject in KINDS and not path:
        return _condition(OUTPUT, text, at)
    if subject not in _SUBJECTS:
        hint = suggestion(subject, (*_SUBJECTS, *KINDS)) or f" For a field of the output, write output.{clip(text, 60)}"
        raise Refused(f'A term cannot start with "{clip(subject, 60)}".{hint}')
    if subject == "check":
        if path or not rest:
            raise Refused("Write it as check:NAME.")
        return Found(_name(_unquoted(rest)), at=at)
    label = OUTPUT if subject == "output" else ""
    if subject in ("step", "tag"):
        if not path or type(path[0]) is not str:
            raise Refused(f"Name the {subject}, as in " + ("tag.env:prod." if subject == "tag" else 'step.parse:~"x".'))
        label = _name(str(path.pop(0)))
    if subject == "tag":
        label = ".".join([label, *map(str, path)])  # a tag has no parts, so its dots are in its name
        return Value(terms.TAG, label, (), *_test(rest, typed=False), at=at)
    if subject != "input" and not path and ":" in rest and rest.partition(":")[0] in KINDS:
        return _condition(label, rest, at)
    return Value(terms.INPUT if subject == "input" else terms.ANSWER, label, tuple(path), *_test(rest), at=at)


def _advice(text: str) -> str:
    if re.search(r"\[[^\]]+\]", text.partition(":")[0]):
        return "Write [] for the elements of a list. It stands for any one of them."
    if found := re.fullmatch(r"([\w.\[\]]+)(==?|!=|[<>]=?|~)(.+)", text):
        sign = "-" if found[2] == "!=" else ""
        return f"Write it as {sign}{found[1]}:{found[2].lstrip('!=')}{clip(found[3], 60)}"
    if ":" in text and not text.startswith('"'):
        return 'This path cannot be read. Put a key with spaces or signs in quotes, as in output."my key":1.'
    return f"This is not a term. To search the output for it, write output:~{clip(quoted(_unquoted(text)), 80)}"


def _condition(label: str, text: str, at: tuple[int, int]) -> Meets:
    text = _unquoted(text)
    if (kind := KINDS.get(text.removeprefix("is:"))) and not kind.takes:
        text = kind.name
    condition = Condition.parse(_name(text, 2 * limits.NAME_CHARS))
    if isinstance(condition, ItemCondition) and label != OUTPUT:
        raise Refused(f"{condition.name} speaks of the whole item. Write it with no step before it.")
    return Meets(label, condition, at=at)


def _test(text: str, *, typed: bool = True) -> tuple[str, Any]:
    if found := re.fullmatch(r"/(.+)/(i?)", text, re.DOTALL):
        pattern = ("(?i)" if found[2] else "") + found[1]
        terms.compiled(pattern)
        return terms.MATCHES, pattern
    if text.startswith("/"):
        raise Refused("Write a regular expression as /pattern/ or /pattern/i, and a text that starts with / in quotes.")
    operator = next((sign for sign in (*terms.COMPARISONS, terms.CONTAINS, terms.STARTS) if text.startswith(sign)), "")
    word = text[len(operator) :]
    if not word or (operator and word == '""'):
        raise Refused("Nothing follows the colon. Write the value right after it, in quotes if it has spaces.")
    if advice := next((advice for slip, advice in _SLIPS.items() if re.match(slip, text)), None):
        raise Refused(f"{advice} If this is the very text that you mean, put it in double quotes.")
    if operator in terms.COMPARISONS:
        if not (typed and _NUMBER.fullmatch(word)):
            raise Refused(f"{operator} compares with a number, such as 0 or -1.5." if typed else "Tags are text.")
        return operator, Decimal(word)
    if typed and not operator and (word in _CONSTANTS or _NUMBER.fullmatch(word)):
        return operator, _CONSTANTS[word] if word in _CONSTANTS else Decimal(word)
    return operator, _unquoted(word)


def _part(text: str) -> str | int:
    return terms.EACH if text == "[]" else terms.ANY_KEY if text == ".*" else _unquoted(text[1:])


def _unquoted(text: str) -> str:
    """Inside quotes, a backslash works as in JSON. One before any other character stands for itself."""

    def read(found: re.Match[str]) -> str:
        body = re.sub(r'\\(["\\/nrt]|u[0-9a-fA-F]{4})|\\', lambda one: one[0] if one[1] else r"\\", found[0])
        return json.loads(body, strict=False)

    return re.sub(_QUOTED, read, text, flags=re.DOTALL)


def _name(text: str, most: int = limits.NAME_CHARS) -> str:
    if len(text) > most or not storable(text):
        raise Refused(f"No name has control characters, or over {most} characters.")
    return text
