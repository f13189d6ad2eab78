"""What providers demand of a JSON schema. A schema that passes is sent as the caller's own bytes."""

import re

import msgspec
from msgspec import Raw

ANY_OBJECT = Raw(b'{"type":"object"}')
NO_PARAMETERS = Raw(b'{"type":"object","properties":{}}')
# A larger schema is past what providers enforce, and is not searched.
_LARGEST_STRICT = 256_000

_BEYOND_ANTHROPIC = re.compile(
    rb'"(?:minimum|maximum|exclusiveM(?:in|ax)imum|multipleOf|m(?:in|ax)Length|maxItems)"\s*:\s*[-0-9]'
    rb'|"minItems"\s*:\s*(?:[2-9]|1[0-9])|"\$ref"\s*:\s*"#"'
)
_members = msgspec.json.Decoder(dict[str, Raw]).decode


class _Root(msgspec.Struct):
    type: Raw = Raw()
    properties: Raw = Raw()


_root = msgspec.json.Decoder(_Root).decode


def describes_object(schema: Raw) -> bool:
    return bytes(_root(schema).type) in (b"", b'"object"')


def as_parameters(schema: Raw | None) -> Raw:
    """Anthropic demands `type`, and OpenAI `properties`."""
    if schema is None:
        return NO_PARAMETERS
    root = _root(schema)
    if len(root.type) and len(root.properties):
        return schema
    return Raw(msgspec.json.encode({**_members(NO_PARAMETERS), **_members(schema)}))


def is_enforceable(schema: Raw, api: str) -> bool:
    """Both vendors enforce closed objects only. OpenAI allows no optional member, and Anthropic no bounds."""
    if len(schema) > _LARGEST_STRICT or (api == "messages" and _BEYOND_ANTHROPIC.search(memoryview(schema))):
        return False
    try:
        pending = [msgspec.json.decode(schema)]
    except msgspec.DecodeError:  # a number out of range
        return False
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            if not _is_closed(node, needs_all=api != "messages"):
                return False
            pending += (node.get(key) for key in ("items", "prefixItems", "anyOf", "allOf", "oneOf"))
            for key in ("properties", "$defs", "definitions"):
                if isinstance(named := node.get(key), dict):
                    pending += named.values()
    return True


def _is_closed(node: dict[str, object], *, needs_all: bool) -> bool:
    properties, required = node.get("properties"), node.get("required")
    if not isinstance(properties, dict) and node.get("type") != "object":
        return True
    if node.get("additionalProperties") is not False:
        return False
    named = len(required) if isinstance(required, list) else 0
    return not (needs_all and isinstance(properties, dict) and named < len(properties))
