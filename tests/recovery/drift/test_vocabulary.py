"""The detector's quick tests agree with the vocabulary's, which is what an episode then selects by."""

from hypothesis import given
from hypothesis import strategies as st

from papayya.core.conditions import Condition
from papayya.core.facts import Facts
from papayya.core.paths import STATES
from recovery.drift.detector.keys import MEASURES, family_of
from recovery.drift.detector.rates import Rates
from recovery.drift.detector.samples import Profile, Sample, measures_of

PATHS = ["a", "b", "b.c"]
FIELD_KEYS = [f"{name}:{path}" for name in ("field_missing", "field_blank") for path in PATHS]
EVENTS = ["truncated", "verdict:odd", "error:Timeout", "error_category:timeout"]
NUMBER = st.none() | st.integers(0, 9)
STEPS = st.builds(
    Facts,
    label=st.just("ask"),
    outcome=st.sampled_from(["ok", "degraded"]),
    reason=st.just("odd"),
    paths=st.dictionaries(st.sampled_from(PATHS), st.sampled_from(STATES)),
    partial=st.booleans(),
    size=NUMBER,
    count=NUMBER,
    stop_reason=st.sampled_from(["", "length"]),
    error_type=st.sampled_from(["", "Timeout"]),
    error_category=st.sampled_from(["", "timeout"]),
)


@given(st.lists(STEPS, min_size=1, max_size=3), st.sampled_from(list(MEASURES)))
def test_a_key_is_hit_exactly_when_its_condition_holds_for_one_of_the_steps(steps, measure):
    common = {key: [0.5, 0.6] for key in FIELD_KEYS + EVENTS}  # so that none stands in for a size
    rates = Rates(0.01, PATHS, common, {measure: {"tight": 5}})
    sample = Sample(1, "acme", "", "", Profile(steps), steps, measures_of(steps))
    conditions = {key: key for key in common} | {measure: f"{measure}:5"}

    hit = {family_of(key) for key, _ in rates.hits(sample)}

    assert hit == {key for key, text in conditions.items() if any(map(Condition.parse(text).holds, steps))}
