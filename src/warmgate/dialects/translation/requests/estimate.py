"""Estimates a prompt's tokens without a tokenizer, from counts of the kinds of byte in its text."""

import base64
import string
import struct

from warmgate.dialects.translation.blocks import Block, File, Image, ToolCall, ToolResult
from warmgate.dialects.translation.requests.model import Request

_PER_REQUEST = 3
_PER_TURN = 4
_PER_TOOL = 12
_PER_CALL = 12
_TOOL_INSTRUCTIONS = 100  # providers explain tools to the model in 20 to 500 tokens
_SCHEMA_SHARE = 0.75  # schemas are shown to the model in a shorter form than JSON
_PIXELS_PER_TOKEN = 750
_LARGEST_IMAGE = 1600  # larger ones are scaled down
_LOW_DETAIL_IMAGE = 85
_PER_PAGE = 2000
_PAGE_BYTES = 50_000
_IMAGE_HEAD = 87_384  # base64 characters for 64 KiB

_KINDS = bytes(
    ord("a") if chr(byte) in string.ascii_letters
    else ord("0") if chr(byte) in string.digits
    else ord(" ") if byte in b" \t"
    else ord("\n") if byte in b"\r\n"
    else ord(".") if byte < 0x80
    else ord("-") if byte < 0xC0  # the rest of a character
    else ord("2") if byte < 0xE0
    else ord("3") if byte < 0xF0
    else ord("4")
    for byte in range(256)
)  # fmt: skip
# Tokens for each occurrence. A pair marks the end of a run: of a word, a number or punctuation.
_WEIGHTS = (
    *((b"a", 0.06), (b"a ", 0.78), (b"a.", 0.78), (b"a\n", 0.78), (b"a0", 1.2), (b"aaaaaaaa", 0.2)),
    *((b"0", 0.45), (b" 0", 1.0), (b".0", 0.5), (b"0a", 0.8)),
    *((b".", 0.52), (b"\n", 0.5), (b"\n ", 0.8), (b"2", 0.4), (b"3", 0.8), (b"4", 1.8)),
)


def estimate_tokens(request: Request) -> int:
    texts: list[str] = []
    tokens: float = _PER_REQUEST + _PER_TURN * len(request.turns)
    for turn in request.turns:
        for block in turn.blocks:
            tokens += _gather(block, texts)
    schemas = [request.output.schema] if request.output and request.output.schema else []
    if request.tools:
        tokens += _TOOL_INSTRUCTIONS + _PER_TOOL * len(request.tools)
    for tool in request.tools:
        texts += (tool.name, tool.description, tool.grammar.definition if tool.grammar else "")
        if tool.parameters:
            schemas.append(tool.parameters)
    tokens += text_tokens(" ".join(texts).encode()) + _SCHEMA_SHARE * text_tokens(b"".join(schemas))
    return round(tokens)


def text_tokens(text: bytes) -> float:
    kinds = text.translate(_KINDS) + b" "
    return sum(weight * kinds.count(pattern) for pattern, weight in _WEIGHTS)


def _gather(block: Block, texts: list[str]) -> int:
    """Adds a block's text to `texts`, and returns what it costs besides."""
    if isinstance(block, ToolCall):
        texts += (block.name, block.arguments)
        return _PER_CALL
    if isinstance(block, ToolResult):
        return sum(_gather(part, texts) for part in block.content)
    if isinstance(block, Image):
        return _image_tokens(block)
    if isinstance(block, File) and block.text is None:
        return _PER_PAGE * (1 + len(block.data or "") * 3 // 4 // _PAGE_BYTES)
    texts.append(block.text or "")
    return 0


def _image_tokens(image: Image) -> int:
    if image.detail == "low":
        return _LOW_DETAIL_IMAGE
    try:
        pixels = _pixels(base64.b64decode((image.data or "")[:_IMAGE_HEAD]))
    except (ValueError, struct.error):
        pixels = None
    return _LARGEST_IMAGE if pixels is None else min(_LARGEST_IMAGE, 1 + pixels // _PIXELS_PER_TOKEN)


def _pixels(head: bytes) -> int | None:
    if head.startswith(b"\x89PNG"):
        width, height = struct.unpack_from(">II", head, 16)
    elif head.startswith(b"GIF8"):
        width, height = struct.unpack_from("<HH", head, 6)
    elif head.startswith(b"\xff\xd8") and (frame := _jpeg_frame(head)):
        height, width = struct.unpack_from(">HH", head, frame + 5)
    else:
        return None
    return int(width * height)


def _jpeg_frame(head: bytes) -> int | None:
    at = 2
    for _ in range(64):
        marker, length = struct.unpack_from(">HH", head, at)
        if marker in (0xFFC0, 0xFFC1, 0xFFC2):
            return at
        at += 2 + length
    return None
