"""Shaped text: a Chat stream regrouped into sentences, and an answer as typed blocks."""

from warmgate.structured.shaping.blocks import BLOCK_TYPES
from warmgate.structured.shaping.options import SHAPING_FIELDS, Options, Stamp, take_options
from warmgate.structured.shaping.replies import shaped_reply
from warmgate.structured.shaping.stream import StreamShaper

__all__ = [
    "BLOCK_TYPES",
    "SHAPING_FIELDS",
    "Options",
    "Stamp",
    "StreamShaper",
    "shaped_reply",
    "take_options",
]
