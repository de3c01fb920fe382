"""The limits on recorded data. `docs/limits.md` states them for users."""

MIB = 1024 * 1024

NAME_CHARS = 255  # agent, version, item_id, tenant, label, model, reason
VALUE_BYTES = 8 * MIB  # one input or output as JSON; a larger one is kept as a cut marker
VALUE_DEPTH = 200
RECORD_BYTES = 32 * MIB
STEPS_PER_ITEM = 5_000
TAGS_PER_ITEM = 50
TOKENS_PER_STEP = 100_000_000
BATCH_ITEMS = 1_000
RUN_ITEMS = 1_000_000
REQUEST_BYTES = 64 * MIB  # also after decompression
LISTED_IDS = 10_000
EXPRESSION_CHARS = 4_000
EXPRESSION_TERMS = 50
EXPRESSION_DEPTH = 20
