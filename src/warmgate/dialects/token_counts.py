"""The tokens of a call, by kind: as its reply reports them in any API's words, or else estimated."""

import re

import msgspec
from msgspec import Raw, Struct

from warmgate.core.records import NO_TOKENS, Tokens
from warmgate.core.units import BYTES_PER_TOKEN, KB

SAMPLE_BYTES = 4 * KB
_MOST_TOKENS = 10**9
_TOKENS_PER_ATTACHMENT = 1500
_SHORTEST_ATTACHMENT = 4 * KB
_STRIDE = _SHORTEST_ATTACHMENT // 2
_LONGEST_LEAD = 128
_ATTACHMENT = re.compile(rb'base64,|"data": ?"')
_TEXT = re.compile(
    rb'"(?:content|text|delta|arguments|partial_json|thinking|reasoning|reasoning_content)": ?'
    rb'"((?:[^"\\]+|\\.)++)'
)
_USAGE = re.compile(rb'"usage": ?\{')
_UNREADABLE = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)


class _Details(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    input_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek's
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Reply(Struct, gc=False):
    usage: _Usage | None = None


class _Event(_Reply, gc=False):
    message: _Reply | None = None
    response: _Reply | None = None


_decode_usage = msgspec.json.Decoder(_Usage | None, strict=False).decode
_decode_reply = msgspec.json.Decoder(_Reply, strict=False).decode
_decode_event = msgspec.json.Decoder(_Event, strict=False).decode


def reported(usage: Raw, earlier: Tokens = NO_TOKENS) -> Tokens:
    """A stream's counts only grow, but a later event may leave some out."""
    try:
        return _latest(earlier, _counted(_decode_usage(usage)))
    except _UNREADABLE:
        return earlier


def reported_in_reply(body: bytes) -> Tokens:
    """What follows a key can only be read as an object if that key is at the top."""
    if (at := body.rfind(b'"usage"')) < 0:
        return NO_TOKENS
    for part in (b"{" + body[at:], body):
        try:
            return _counted(_decode_reply(part).usage)
        except _UNREADABLE:
            continue
    return NO_TOKENS


def reported_in_stream(events: bytes) -> Tokens:
    """Only the first event and the last few are read."""
    tokens, first_end = NO_TOKENS, events.find(b"\n\n") + 1
    for line in (*events[:first_end].split(b"\n"), *events.rsplit(b"\n", 12)[1:]):
        if line.startswith(b"data:") and _USAGE.search(line):
            try:
                event = _decode_event(line[5:])
            except _UNREADABLE:
                continue
            tokens = _latest(tokens, _counted((event.message or event.response or event).usage))
    return tokens


def estimate_input(body: bytes) -> int:
    """An image or a file is not billed by the length of its base64.

    One holds no space, so a look every so often finds it. Searching all the body would double a call's cost.
    """
    size, attachments, at = len(body), 0, _STRIDE
    while at + _STRIDE <= len(body):
        if body.find(b" ", at, at + _STRIDE) < 0 and body.find(b'"', at, at + _STRIDE) < 0:
            start, at = body.rfind(b'"', 0, at), body.find(b'"', at)
            if at < 0:  # no string is left, as in an input of token ids
                break
            found = _ATTACHMENT.search(body, max(start - len(b'"data": '), 0), start + _LONGEST_LEAD)
            if found and at - found.end() >= _SHORTEST_ATTACHMENT and body.find(b" ", found.end(), at) < 0:
                size, attachments = size - (at - found.end()), attachments + 1
        at += _STRIDE
    return size // BYTES_PER_TOKEN + attachments * _TOKENS_PER_ATTACHMENT


def estimate_streamed(sample: bytes, size: int) -> int:
    """The output in `size` bytes of events like the sample's. An event with text has at least a token."""
    texts = _TEXT.findall(sample)
    tokens = max(len(texts), sum(map(len, texts)) / BYTES_PER_TOKEN)
    return round(tokens * size / len(sample)) if texts else 0


def estimate_written(body: bytes) -> int:
    """The output in a plain reply, whose text is most of it once it is long."""
    sample = body[:SAMPLE_BYTES]
    return (sum(map(len, _TEXT.findall(sample))) + len(body) - len(sample)) // BYTES_PER_TOKEN


def estimate_text(text: str) -> int:
    return len(text.encode()) // BYTES_PER_TOKEN + 1


def added(one: Tokens, other: Tokens) -> Tokens:
    return Tokens(
        one.input + other.input,
        one.cached_input + other.cached_input,
        one.cache_writes + other.cache_writes,
        one.output + other.output,
        one.is_estimated or other.is_estimated,
    )


def _counted(usage: _Usage | None) -> Tokens:
    if usage is None:
        return NO_TOKENS
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    # Anthropic's `input_tokens` leaves out what its cache had a part in.
    given = usage.prompt_tokens or (usage.input_tokens or 0) + read + written
    output, total = usage.completion_tokens or usage.output_tokens or 0, usage.total_tokens or 0
    if (details := usage.prompt_tokens_details or usage.input_tokens_details) is not None:
        read, written = details.cached_tokens or read, details.cache_write_tokens or written
    read = read or usage.prompt_cache_hit_tokens or 0
    if total > given + output:  # hidden reasoning is sometimes counted only here
        given, output = (given, total - given) if given else (total - output, output)
    if (given | output | read | written) < 0 or not 0 < given + output < _MOST_TOKENS:
        return NO_TOKENS
    return Tokens(given, read, written, output) if read + written <= given else Tokens(given, 0, 0, output)


def _latest(earlier: Tokens, later: Tokens) -> Tokens:
    if earlier is NO_TOKENS:
        return later
    prompt = later if later.input > earlier.input else earlier
    cached = max(earlier.cached_input, later.cached_input)
    return Tokens(prompt.input, cached, prompt.cache_writes, max(earlier.output, later.output))
