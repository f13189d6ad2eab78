"""What providers demand of a JSON schema. A schema that passes is sent as the caller's own bytes."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from warmgate.dialects.translation.requests.raw_objects import Members, elements, encoded, members

ANY_OBJECT = Raw(b'{"type":"object"}')
NO_PARAMETERS = Raw(b'{"type":"object","properties":{}}')
# A larger schema is past what providers enforce, and is not searched.
_LARGEST_STRICT = 256_000

_BEYOND_ANTHROPIC = re.compile(
    rb'"(?:minimum|maximum|exclusiveM(?:in|ax)imum|multipleOf|m(?:in|ax)Length|maxItems)"\s*:\s*[-0-9]'
    rb'|"minItems"\s*:\s*(?:[2-9]|1[0-9])|"\$ref"\s*:\s*"#"'
)
_COMBINERS = ("anyOf", "oneOf", "allOf")


class _Root(msgspec.Struct):
    type: Raw = Raw()
    properties: Raw = Raw()


_root = msgspec.json.Decoder(_Root).decode


def describes_object(schema: Raw) -> bool:
    """Whether it can stand, as it is, for the arguments of a tool."""
    root = members(schema)
    if any(name in root for name in (*_COMBINERS, "enum", "const", "items")):
        return False
    return bytes(root.get("type", b'"object"')) == b'"object"'


def split_root(schema: Raw) -> tuple[Raw, str] | None:
    """Anthropic refuses alternatives at the root. Gives an object with all their members, and their text."""
    root = members(schema)
    rule = {name: root.pop(name) for name in _COMBINERS if name in root}
    if not rule:
        return None
    properties = members(root.get("properties"))
    offered: dict[str, dict[bytes, Raw]] = {}
    for branch in (branch for branches in rule.values() for branch in elements(branches)):
        for name, raw in members(members(branch).get("properties")).items():
            offered.setdefault(name, {})[bytes(raw)] = raw
    for name, forms in offered.items():
        first, *others = forms.values()
        properties.setdefault(name, encoded({"anyOf": [first, *others]}) if others else first)
    return encoded({**root, "properties": properties}), bytes(encoded(rule)).decode()


def as_parameters(schema: Raw | None) -> Raw:
    """Anthropic demands `type`, and OpenAI `properties`."""
    if schema is None:
        return NO_PARAMETERS
    root = _root(schema)
    if len(root.type) and len(root.properties):
        return schema
    return encoded({**members(NO_PARAMETERS), **msgspec.json.decode(schema, type=Members)})


def is_enforceable(schema: Raw, api: str) -> bool:
    """Both vendors enforce closed objects only. OpenAI allows no optional member, and Anthropic no bounds."""
    tree = _parsed(schema)
    if tree is None or (api == "messages" and _BEYOND_ANTHROPIC.search(memoryview(schema))):
        return False
    return all(_is_closed(node, needs_all=api != "messages") for node in _nodes(tree))


def closed(schema: Raw) -> Raw:
    """Forbids members that an object does not name, so whatever fits the result fits the original."""
    tree = _parsed(schema)
    nodes = list(_nodes(tree))
    if tree is None or any("allOf" in node or "oneOf" in node for node in nodes):
        return schema  # closing their branches would change which of them match
    for node in nodes:
        if node.get("properties"):
            node.setdefault("additionalProperties", False)
    return encoded(tree)


def _parsed(schema: Raw) -> object:
    try:
        return msgspec.json.decode(schema) if len(schema) <= _LARGEST_STRICT else None
    except msgspec.DecodeError:  # a number out of range
        return None


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            yield node
            pending += (node.get(key) for key in ("items", "prefixItems", *_COMBINERS))
            for key in ("properties", "$defs", "definitions"):
                if isinstance(named := node.get(key), dict):
                    pending += named.values()


def _is_closed(node: dict[str, object], *, needs_all: bool) -> bool:
    properties, required = node.get("properties"), node.get("required")
    if not isinstance(properties, dict) and node.get("type") != "object":
        return True
    if node.get("additionalProperties") is not False:
        return False
    named = len(required) if isinstance(required, list) else 0
    return not (needs_all and isinstance(properties, dict) and named < len(properties))
