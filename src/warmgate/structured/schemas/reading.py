"""A schema's text as a tree, within limits, with no digit lost."""

from decimal import Decimal
from typing import Any

import msgspec

from warmgate.core.units import KB
from warmgate.structured.schemas.faults import SchemaError, pointer_to

MAX_SCHEMA_BYTES = 512 * KB
MAX_SCHEMA_DEPTH = 100

Node = dict[str, Any]

_decode = msgspec.json.Decoder(float_hook=Decimal).decode
write_tree = msgspec.json.Encoder(decimal_format="number").encode


def read_tree(written: bytes) -> Node | bool:
    if len(written) > MAX_SCHEMA_BYTES:
        raise SchemaError("", f"it is over {MAX_SCHEMA_BYTES // KB} KB")
    try:
        tree = _decode(written)
    except RecursionError:
        raise SchemaError("", f"it is nested over {MAX_SCHEMA_DEPTH} deep") from None
    except (ValueError, ArithmeticError) as error:
        raise SchemaError("", f"it is not JSON: {error}") from None
    if not isinstance(tree, dict | bool):
        raise SchemaError("", "a schema is an object, or true or false")
    _check_depth(tree, [])
    return tree


def _check_depth(value: object, path: list[str | int]) -> None:
    if not isinstance(value, dict | list):
        return
    if len(path) >= MAX_SCHEMA_DEPTH:
        raise SchemaError(pointer_to(path), f"it is nested over {MAX_SCHEMA_DEPTH} deep")
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        path.append(step)
        _check_depth(inner, path)
        path.pop()
