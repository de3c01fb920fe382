"""The keys under which conditions are watched. Most are a condition's own text. The others are these:

below_size_floor:tight     a threshold that moves as the baseline learns; its two levels are one family
cost_above, duration_above, step_runs_over:LABEL, below:PATH, above:PATH     the same, with one level
value:BUCKET:PATH          a field has some value. The bucket is 16 bits of a checksum, so it gives nothing away
phrase:CHECKSUM            a phrase, while an episode selects by it
check:NAME                 one of the user's checks objects; its findings are watched as a step of that name
"""

from __future__ import annotations

from functools import lru_cache

from papayya.core.conditions import KINDS, Condition, Threshold, kinds
from papayya.core.expressions import syntax
from papayya.core.expressions.terms import Meets, Term

MEASURES = {kind.name: kind for kind in kinds(Threshold)}
TIGHT, LOOSE = "tight", "loose"
VALUE, BELOW, ABOVE, PHRASE = "value", "below", "above", "phrase"
ABSENT_STEP, RUNS, COST, DURATION = "step_absent", "step_runs_over", "cost_above", "duration_above"
TRAIT, TYPE, CHECK = "is", "type", "check"
OF_AN_ITEM = (ABSENT_STEP, RUNS, COST, DURATION)
_INEXACT = (CHECK, VALUE, BELOW, ABOVE, RUNS, *MEASURES, PHRASE, COST, DURATION)  # the most telling first
_WORDED = tuple(f"{TRAIT}:{name}" for name in ("declines", "placeholder", "error_text"))

parse = lru_cache(maxsize=4_096)(Condition.parse)


def kind_of(key: str) -> str:
    return key.partition(":")[0]


def family_of(key: str) -> str:
    kind = key.partition(":")[0]
    return kind if kind in MEASURES else key


def is_exact(key: str) -> bool:
    """Whether the key says what is wrong with an item. The others only say that it is unlike most."""
    return kind_of(key) not in _INEXACT


def is_fault(key: str) -> bool:
    return kind_of(key) == CHECK or (is_exact(key) and parse(key).is_fault)


def is_never_right(key: str) -> bool:
    """For any tenant and topic. "N/A" may be a way to lack a field, and worked sums may well repeat themselves."""
    may_be_right = key.startswith((f"{TRAIT}:placeholder:", f"{TRAIT}:repeats"))
    return is_exact(key) and parse(key).is_suspect and not may_be_right


def is_a_wording(key: str) -> bool:
    """Whether the key marks only some of a fault's items, since there are many ways to say the same."""
    return kind_of(key) == PHRASE or key.startswith(_WORDED)


def is_a_whole_fault(key: str) -> bool:
    """Whether the key is a trait that marks all of a fault's items, so that the sizes of others are another matter."""
    return kind_of(key) == TRAIT and not is_a_wording(key)


def rank_of(key: str) -> int:
    """0 for an exact key. That a whole answer is the same every time says less than its size does."""
    if is_exact(key):
        return 0
    return 1 + _INEXACT.index(PHRASE if kind_of(key) == VALUE and not path_of(key) else kind_of(key))


def path_of(key: str) -> str:
    return key.split(":", 2 if kind_of(key) == VALUE else 1)[-1]


def accounts_for(family: str, other: str) -> bool:
    """Whether one family makes the other no news, as a blank field does the fields inside it."""
    return family == other or (is_exact(family) and is_exact(other) and parse(family).covers(parse(other)))


def whole_of(family: str) -> str:
    """What is learned again when it is accepted: one value's share cannot move without the others'."""
    return f"{VALUE}:*:{path_of(family)}" if kind_of(family) == VALUE else family


def term_of(label: str, condition: str) -> Term:
    """An episode's condition is written as a condition, or else as a term of an expression."""
    term = Meets(label, parse(condition)) if kind_of(condition) in KINDS else syntax.parse(condition)
    assert isinstance(term, Term)
    return term
