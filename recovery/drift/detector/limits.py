"""What bounds the detector's memory. `docs/drift.md` states these for users."""

NEEDED = 200  # items before a baseline arms
STEPS = 100  # labels of an agent; as many again for steps that declare fields
OWN_TENANTS = 250  # with a baseline of their own, for each step
LEARNERS = 500  # tenants that have no baseline yet; past this, the one silent longest is forgotten
FIELDS = 100  # watched by a baseline, beside the declared ones
DECLARED_FIELDS = 1_000
REASONS = 100  # verdicts and errors whose rate a baseline remembers
CONDITIONS = 40  # of an episode
NAMED_TENANTS = 500  # of an episode
IMPLIED = 100  # conditions of a step that an episode explains without selecting by them
VALUED_FIELDS = 30  # whose values a baseline watches
