"""Takes the wrapping off JSON. Where that could lose or change data, the text is left invalid."""

from warmgate.structured.unwrapping.pieces import Unwrapper
from warmgate.structured.unwrapping.whole import unwrap

__all__ = ["Unwrapper", "unwrap"]
