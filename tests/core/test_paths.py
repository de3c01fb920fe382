from hypothesis import given
from hypothesis import strategies as st

from papayya.core.paths import paths_of

KEYS = st.sampled_from(["summary", "a.b", "12345", "67890", "x@example.com", "k" * 65]) | st.text("ab_ ", min_size=1)
SCALARS = st.sampled_from([None, "", " ", "text", 0, 1.5, False])


@given(st.dictionaries(KEYS, SCALARS, max_size=8))
def test_a_flat_object_has_the_paths_that_the_general_walk_finds(flat):
    walked, partial = paths_of(flat | {"nested": {}})

    assert walked.pop("nested") == "blank"
    assert paths_of(flat) == (walked, partial)
