"""One question can be answered whole or as a stream. The last byte of its key says which."""

from warmgate.core.envelope import Envelope

PLAIN, STREAM, STREAM_WITH_USAGE = b"\0", b"\1", b"\2"
SHAPES = (PLAIN, STREAM, STREAM_WITH_USAGE)
# Nearest first.
_OTHERS = ((STREAM_WITH_USAGE, STREAM), (PLAIN, STREAM_WITH_USAGE), (PLAIN, STREAM))
_LONGEST_OPTIONS = 64


def shape_of(envelope: Envelope, ignored: tuple[str, ...]) -> tuple[bytes, tuple[str, ...]]:
    """For a request with `stream`: its shape, and `ignored` with the fields that say only that."""
    stream = envelope.fields["stream"]
    written = bytes(memoryview(stream)[:6])
    if written in (b"false", b"null"):
        return PLAIN, (*ignored, "stream")
    if written != b"true":
        return (STREAM if envelope.read("stream", bool) else PLAIN), ignored
    options = envelope.fields.get("stream_options", b"{}")
    said = b"".join(bytes(options).split()) if len(options) <= _LONGEST_OPTIONS else b""
    if said == b'{"include_usage":true}':
        return STREAM_WITH_USAGE, (*ignored, "stream", "stream_options")
    if said in (b"{}", b"null", b'{"include_usage":false}'):
        return STREAM, (*ignored, "stream", "stream_options")
    return STREAM, (*ignored, "stream")


def twins_of(key: bytes) -> tuple[bytes, bytes]:
    """The keys of the same question in the other shapes."""
    stem, (first, second) = key[:-1], _OTHERS[key[-1]]
    return stem + first, stem + second
