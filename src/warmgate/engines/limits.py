"""How much the local model takes on at once."""

RUNNING_CALLS = 4
WAITING_CALLS = 60
# Connections that wait while the model restarts.
BACKLOG = 1024
LARGEST_BODY = 32 * 2**20

MOST_TOOLS = 512
MOST_CALLS = 16
DEEPEST_VALUE = 100
LONGEST_SCHEMA = 65_536
MOST_COUNTED_ITEMS = 10_000
# The grammar engine follows `$ref` by recursion. This holds the longest chain that a schema has room for.
THREAD_STACK = 256 * 2**20

# The embedding model runs this many tokens, or one longer text, before it looks for more urgent work.
SLICE_TOKENS = 64
SMALL_CALL_TOKENS = 128
MOST_INPUTS = 2048
EMBEDDING_CALLS = 512
WAITING_INPUTS = 16_384
# Far more than any language needs. It bounds the time that one input spends in the tokenizer.
CHARACTERS_A_TOKEN = 64
