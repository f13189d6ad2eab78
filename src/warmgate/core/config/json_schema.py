"""The configuration's JSON Schema, derived from the types that `conversion` reads it by."""

from collections.abc import Mapping
from functools import partial
from types import MappingProxyType, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Struct, structs

from warmgate.core.addresses import Address
from warmgate.core.config import values
from warmgate.core.config.schema import Config

Node = dict[str, Any]

_VARIABLE = r"\$\{[A-Za-z_]"
_NUMBER = r"[0-9]*\.?[0-9]+"
_DURATION = rf"{_NUMBER} ?(ms|s|m|min|h|d)?"
_SIZE = rf"{_NUMBER} ?([kKmMgGtT][iI]?)?[bB]?"
_PERCENT = rf"{_NUMBER} ?%"


def _written(kind: str, pattern: str, description: str | None = None, **bounds: float) -> Node:
    """A value of `kind`, or text that spells one, or text with a variable in it."""
    node = {"type": [kind, "string"], "pattern": f"^({pattern})$|{_VARIABLE}", **bounds}
    return node if description is None else {"description": description, **node}


_A_DURATION = "A duration such as 500ms, 30s, 10m, 1h or 7d."
_A_SIZE = "A size such as 512KB, 256MB or 2GB."
_A_SHARE = "A share such as 0.05 or 5%."
# Any other kind of value is described by its Python type.
_SCALARS: Mapping[object, Node] = MappingProxyType(
    {
        values.Seconds: _written("number", _DURATION, _A_DURATION, exclusiveMinimum=0),
        values.Window: _written("number", _DURATION, f"{_A_DURATION} 0 turns it off.", minimum=0),
        values.Size: _written("number", _SIZE, _A_SIZE, exclusiveMinimum=0),
        values.Disk: _written("number", _SIZE, _A_SIZE, exclusiveMinimum=0),
        values.Memory: _written("number", f"{_SIZE}|{_PERCENT}", f"{_A_SIZE} Or a share such as 25%."),
        values.Share: _written("number", f"{_NUMBER}|{_PERCENT}", _A_SHARE, minimum=0, maximum=0.5),
        values.Portion: _written("number", f"{_NUMBER}|{_PERCENT}", _A_SHARE, minimum=0, maximum=1),
        values.Count: _written("integer", "[0-9_]+", minimum=1),
        values.Switch: _written("boolean", "true|false|yes|no|on|off"),
        values.Url: {"type": "string", "pattern": f"^https?://|{_VARIABLE}"},
    }
)


def config_schema() -> Node:
    sections: dict[str, Node] = {}
    root = _section(Config, sections)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Warmgate configuration",
        **root,
        "type": ["object", "null"],
        "definitions": dict(sorted(sections.items())),
    }


def _node(kind: Any, sections: dict[str, Node]) -> Node:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _node(next(each for each in arguments if each is not NoneType), sections)
    if origin is Annotated:
        return _SCALARS.get(kind) or _scalar(arguments[0], arguments[1])
    if origin is Literal:
        return {"anyOf": [{"enum": list(arguments)}, {"type": "string", "pattern": _VARIABLE}]}
    if origin is tuple:
        item = _node(arguments[0], sections)
        # A list of one may be written without its brackets.
        return {"if": {"type": "array"}, "then": {"items": item}, "else": item}
    if origin is dict:
        return {"type": "object", "additionalProperties": _node(arguments[1], sections)}
    if kind.__name__ not in sections:
        sections[kind.__name__] = _section(kind, sections)
    return {"$ref": f"#/definitions/{kind.__name__}"}


def _scalar(base: type, parse: object) -> Node:
    limits = parse.keywords if isinstance(parse, partial) else {}
    bounds = {new: limits[old] for old, new in (("least", "minimum"), ("most", "maximum")) if old in limits}
    if base in (int, float) and bounds:
        return (
            _written("integer", "[0-9_]+", **bounds) if base is int else _written("number", _NUMBER, **bounds)
        )
    # The file's values are read as text, so `007` and `no` are good names.
    return {"type": ["string", "number"] if base in (int, float) else ["string", "number", "boolean"]}


def _section(kind: type[Struct], sections: dict[str, Node]) -> Node:
    fields = structs.fields(kind)
    node: Node = {
        "type": "object",
        "properties": {each.name: _property(each, _node(each.type, sections)) for each in fields},
        "additionalProperties": False,
    }
    if required := [each.name for each in fields if each.required]:
        node["required"] = required
    if kind.__doc__:
        node["description"] = kind.__doc__
    return node


def _property(field: structs.FieldInfo, node: Node) -> Node:
    # A key left blank takes its default, but a blank secret is a mistake.
    if not field.required and field.type not in (values.Secret, values.Secret | None):
        kinds = node.get("type")
        if kinds is None:
            node = {"if": {"type": "null"}, "else": node}
        else:
            node = node | {"type": [*([kinds] if isinstance(kinds, str) else kinds), "null"]}
    if isinstance(field.default, Address):
        return node | {"default": str(field.default)}
    has_plain_default = isinstance(field.default, str | int | float)
    return node | {"default": field.default} if has_plain_default else node
