"""The few ONNX messages that a graph needs, written by hand: the `onnx` package is large.

The field numbers are those of onnx.proto.
"""

import struct
from collections.abc import Mapping, Sequence

Attribute = int | float | list[int]

FLOAT, UINT8, INT8, INT32, INT64 = 1, 2, 3, 6, 7
RUNTIME_DOMAIN = "com.microsoft"

_IR_VERSION = 8
_OPERATOR_SETS = (("", 17), (RUNTIME_DOMAIN, 1))
_FLOAT_ATTRIBUTE, _INT_ATTRIBUTE, _INTS_ATTRIBUTE = 1, 2, 7
_EXTERNAL = 1


def model(
    nodes: Sequence[bytes], tensors: Sequence[bytes], inputs: Sequence[bytes], outputs: Sequence[bytes]
) -> bytes:
    graph = (
        _each(1, nodes) + _field(2, "encoder") + _each(5, tensors) + _each(11, inputs) + _each(12, outputs)
    )
    sets = [_field(1, domain) + _field(2, version) for domain, version in _OPERATOR_SETS]
    return _field(1, _IR_VERSION) + _field(7, graph) + _each(8, sets)


def node(
    operator: str, domain: str, inputs: Sequence[str], output: str, attributes: Mapping[str, Attribute]
) -> bytes:
    settings = [_field(1, name) + _attribute(value) for name, value in attributes.items()]
    return _each(1, inputs) + _field(2, output) + _field(4, operator) + _each(5, settings) + _field(7, domain)


def tensor_in_file(name: str, kind: int, shape: Sequence[int], file: str, offset: int, length: int) -> bytes:
    place = {"location": file, "offset": str(offset), "length": str(length)}
    entries = [_field(1, key) + _field(2, value) for key, value in place.items()]
    return _each(1, shape) + _field(2, kind) + _field(8, name) + _each(13, entries) + _field(14, _EXTERNAL)


def port(name: str, kind: int, shape: Sequence[int | str]) -> bytes:
    """An input or an output. A dimension given by name may have any size."""
    dimensions = [_field(2 if isinstance(size, str) else 1, size) for size in shape]
    return _field(1, name) + _field(2, _field(1, _field(1, kind) + _field(2, _each(1, dimensions))))


def _attribute(value: Attribute) -> bytes:
    if isinstance(value, list):
        return _each(8, value) + _field(20, _INTS_ATTRIBUTE)
    if isinstance(value, int):
        return _field(3, value) + _field(20, _INT_ATTRIBUTE)
    return _varint(2 << 3 | 5) + struct.pack("<f", value) + _field(20, _FLOAT_ATTRIBUTE)


def _each(number: int, values: Sequence[int | str | bytes]) -> bytes:
    return b"".join(_field(number, value) for value in values)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
