"""What an answer cost, in tokens, in any API's words."""

import msgspec
from msgspec import Raw

NO_USAGE = Raw(b"null")
_MOST_TOKENS = 10**9


class _Usage(msgspec.Struct, gc=False):
    total_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


_decode = msgspec.json.Decoder(_Usage | None).decode


def tokens_in(usage: Raw) -> int:
    """0 where it does not say. An odd `usage` is no reason to doubt the answer."""
    try:
        counts = _decode(usage)
    except msgspec.ValidationError:
        return 0
    if counts is None:
        return 0
    tokens: int = counts.total_tokens or (counts.input_tokens or 0) + (counts.output_tokens or 0)
    return tokens if 0 < tokens < _MOST_TOKENS else 0
