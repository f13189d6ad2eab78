"""Holding objects to the properties that they list.

A small model goes on inventing properties for as long as it may. Whatever fits a closed schema fits the
caller's too.
"""

from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

# Keywords through which an object can gain properties that its own `properties` does not list.
COMPOSING = frozenset(
    {"$ref", "allOf", "anyOf", "oneOf", "patternProperties", "minProperties"}
    | {"const", "enum", "unevaluatedProperties"}
)
HOLDING_NAMED = ("properties", "patternProperties", "$defs", "definitions")
HOLDING_UNNAMED = ("items", "prefixItems", "additionalProperties", "anyOf")


def closed(schema: Schema) -> Schema:
    # Two closed halves of one object would shut out each other's properties.
    return (
        _closed_alone(schema) if any(map(_joins_schemas, objects_in(schema))) else _closed_throughout(schema)
    )


def _closed_alone(schema: Schema) -> Schema:
    return {"additionalProperties": False} | schema if _lists_every_property(schema) else schema


def _closed_throughout(node: Any) -> Any:
    if isinstance(node, list):
        return [_closed_throughout(each) for each in node]
    if not isinstance(node, dict):
        return node
    inner = {key: _closed_throughout(node[key]) for key in HOLDING_UNNAMED if key in node}
    for key in HOLDING_NAMED:
        if isinstance(named := node.get(key), dict):
            inner[key] = {name: _closed_throughout(each) for name, each in named.items()}
    return _closed_alone(node | inner)


def _lists_every_property(schema: Schema) -> bool:
    properties, required = schema.get("properties"), schema.get("required", [])
    if not properties or not isinstance(properties, dict) or COMPOSING & schema.keys():
        return False
    return isinstance(required, list) and all(
        isinstance(name, str) and name in properties for name in required
    )


def _joins_schemas(node: Schema) -> bool:
    """Whether a value may have to fit more than one schema."""
    if "allOf" in node or "oneOf" in node or ("patternProperties" in node and "properties" in node):
        return True
    own = ("properties", "required", "minProperties", "items", "prefixItems", "const", "enum")
    return ("$ref" in node) + ("anyOf" in node) + any(node.get(key) for key in own) > 1


def objects_in(schema: Schema) -> Iterator[Schema]:
    pending: list[object] = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending.extend(node)
        elif isinstance(node, dict):
            pending.extend(node.values())
            yield node
