"""A request body split into its top-level fields, whose values stay raw bytes.

Parsing a long conversation in full costs more than the rest of a request, so values are only
checked for syntax. A body that two parsers could read differently is refused.
"""

import codecs
import re
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from warmgate.core.errors import ApiError
from warmgate.core.units import KB, MB

T = TypeVar("T")

MAX_FIELDS = 256
MAX_DEPTH = 256
MAX_OBJECTS = 100_000
# Measuring depth takes a pass of its own. Past this size the parser's own, higher limit applies instead.
MEASURED_BYTES = 64 * KB
_SMALL_BYTES = 16 * KB
_DECODED_AT_ONCE = 256 * KB
# Taking out whitespace holds the event loop for up to 7 ms a megabyte.
_MOST_RESPELLED = 4 * MB

# Go servers match field names in any case, so `Model` would override the `model` that was checked here.
_CHECKED_FIELDS = frozenset(
    {"model", "stream", "input", "tools", "previous_response_id", "conversation", "temperature", "seed", "n"}
    | {"thread", "container", "items"}
)
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_HALF_SURROGATE = re.compile(rb"\\u(?<!\\\\u)[dD][89abAB][0-9a-fA-F]{2}(?!\\u[dD][c-fC-F])")
_ESCAPED_RUN = re.compile(rb"\\\\|(?:\\u[0-9a-fA-F]{4})+")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_OPENS_TWO = bytes.maketrans(b"[{]}", b"\2\2\0\0")

_split = msgspec.json.Decoder(dict[str, Raw]).decode
_join = msgspec.json.Encoder().encode
_join_sorted = msgspec.json.Encoder(order="sorted").encode


_SCALAR_READERS: Mapping[type, Callable[[Raw], Any]] = {
    kind: msgspec.json.Decoder(kind, strict=False).decode for kind in (bool, int, float, str)
}


class Envelope:
    __slots__ = ("_body", "_compact", "fields")

    def __init__(self, body: bytes) -> None:
        body = body.removeprefix(codecs.BOM_UTF8)
        if not body.isascii():
            _check_encoding(body)
        try:
            if len(body) > _SMALL_BYTES or _join(fields := _split(body)) != body:
                fields = _split_watching_names(body)
                self._compact = len(body) == 1 + sum(len(name) + len(raw) + 4 for name, raw in fields.items())
            else:
                self._compact = True
        except msgspec.ValidationError:
            raise _invalid("The body must be a JSON object.") from None
        except msgspec.DecodeError as error:
            raise _invalid(f"The body is not valid JSON: {_explain(error, body)}.") from None
        except RecursionError:
            raise _too_deep() from None
        _check_names(fields)
        if len(body) <= MEASURED_BYTES:
            _check_depth(body)
        self.fields = fields
        self._body: bytes | None = body

    def read(self, name: str, kind: type[T]) -> T | None:
        """A scalar field's value. None if it is absent, or of a type that the upstream will refuse."""
        raw = self.fields.get(name)
        if raw is None:
            return None
        try:
            read: Callable[[Raw], T] = _SCALAR_READERS[kind]
            return read(raw)
        except msgspec.ValidationError:
            return None

    def require(self, name: str, kind: type[T]) -> T:
        """The value of a field that is present. One that the gateway must check, and cannot, is refused."""
        raw = self.fields[name]
        if len(raw) > 2 * MAX_OBJECTS and bytes(raw).count(b"{") > MAX_OBJECTS:
            message = f"`{name}` holds over {MAX_OBJECTS:,} objects or opening braces."
            raise ApiError(400, "too_many_objects", message, param=name)
        try:
            return msgspec.json.decode(raw, type=kind)
        except msgspec.ValidationError as error:
            raise ApiError(400, "invalid_type", f"`{name}` is not valid: {error}.", param=name) from None

    def has(self, name: str) -> bool:
        """Whether a field is present and switched on."""
        raw = self.fields.get(name)
        return raw is not None and (
            len(raw) > len(b"false") or bytes(raw) not in (b"null", b"false", b"[]", b'""')
        )

    def pop(self, name: str) -> Raw:
        self._body = None
        return self.fields.pop(name)

    def body(self, model: Raw | None = None) -> bytes:
        """The bytes to send on: the caller's own, unless a field was removed or `model` replaces one."""
        if model is not None:
            return _join({**self.fields, "model": model})
        return _join(self.fields) if self._body is None else self._body

    def canonical(self, ignored: Collection[str], replaced: Mapping[str, Raw] | None = None) -> bytes:
        """The same bytes for any order of the top-level fields and, up to 4 MB, any whitespace."""
        fields = self.fields if replaced is None else {**self.fields, **replaced}
        if ignored:
            fields = {name: raw for name, raw in fields.items() if name not in ignored}
        joined = _join_sorted(fields)
        if len(joined) > _MOST_RESPELLED:
            return joined
        if len(joined) <= _SMALL_BYTES and joined.find(b"\\u") >= 0:
            joined = _ESCAPED_RUN.sub(_unescape, joined)
        # Finding every space would cost a pass. A writer that uses any gives itself away early, and
        # whitespace that stays can only cause a miss.
        is_compact = self._compact and joined.find(b'": ', 0, _SMALL_BYTES) < 0 and joined.find(b"\n") < 0
        return joined if is_compact else msgspec.json.format(joined, indent=-1)


def _unescape(run: re.Match[bytes]) -> bytes:
    """Some clients write all that is not ASCII as escapes, and others none of it."""
    return _join(msgspec.json.decode(b'"%b"' % run[0]))[1:-1]


class _FieldName:
    """Stands in for a key while decoding. Unlike equal strings, two of them never merge in a dict."""

    __slots__ = ()


def _split_watching_names(body: bytes) -> dict[str, Raw]:
    names: list[str] = []

    def note(_: type, name: str) -> _FieldName:
        if name in names:
            raise _invalid(f"The field {name[:64]!r} is given twice.")
        if len(names) == MAX_FIELDS:
            raise _too_many_fields()
        names.append(name)
        return _FieldName()

    values = msgspec.json.decode(body, type=_WatchedFields, dec_hook=note).values()
    return dict(zip(names, values, strict=True))


_WatchedFields = dict[_FieldName, Raw]


def _check_encoding(body: bytes) -> None:
    """In pieces, since text takes up to four times the memory of its bytes."""
    at, size = 0, len(body)
    try:
        while size - at > _DECODED_AT_ONCE:
            at += codecs.utf_8_decode(body[at : at + _DECODED_AT_ONCE], None, False)[1]
        body[at:].decode()
    except UnicodeDecodeError as error:
        raise _invalid(f"The body is not UTF-8 (byte {at + error.start}).") from None


def _check_names(fields: dict[str, Raw]) -> None:
    if len(fields) > MAX_FIELDS:
        raise _too_many_fields()
    joined = "".join(fields)
    if joined.casefold() != joined:
        for name in fields:
            if name != name.casefold() and name.casefold() in _CHECKED_FIELDS:
                raise _invalid(f"The field {name!r} must be spelled {name.casefold()!r}.")


def _check_depth(body: bytes) -> None:
    if len(body.replace(b"[", b"")) + len(body.replace(b"{", b"")) >= 2 * len(body) - MAX_DEPTH:
        return  # too few brackets to matter
    outside_strings = _ESCAPE.sub(b"", body).translate(None, _NOT_STRUCTURE).split(b'"')[::2]
    twice_opened = accumulate(b"".join(outside_strings).translate(_OPENS_TWO))
    if any(total - seen > MAX_DEPTH for seen, total in enumerate(twice_opened, 1)):
        raise _too_deep()


def _explain(error: msgspec.DecodeError, body: bytes) -> str:
    if half := _HALF_SURROGATE.search(body):
        return f"it holds {half[0].decode()}, half of a character, as when text is cut inside an emoji"
    return str(error)


def _invalid(message: str) -> ApiError:
    return ApiError(400, "invalid_json", message)


def _too_deep() -> ApiError:
    return ApiError(400, "nesting_too_deep", f"The body is nested more than {MAX_DEPTH} levels deep.")


def _too_many_fields() -> ApiError:
    return ApiError(400, "too_many_fields", f"The body has more than {MAX_FIELDS} top-level fields.")
