"""What the rules hand to their callers."""

import msgspec

# The guards decide most pairs. The threshold only refuses those that the embedder finds far apart.
DEFAULT_THRESHOLD = 0.8


class Question(msgspec.Struct, frozen=True, gc=False):
    text: str
    # Equal for two questions of the normalized tier, subject to `Rules.same`.
    normal: str
    # The question without politeness, for the embedder.
    plain: str
    # Its numbers. Questions with different anchors never match. Empty below the semantic tier.
    anchor: str = ""
    # A hash that survives the typos that the fuzzy tier forgives. Zero below that tier.
    typo_key: int = 0


class Objection(msgspec.Struct, frozen=True, gc=False):
    guard: str
    # Not even a judge's approval overrides a firm objection.
    is_firm: bool
