"""The subschemas of a schema, and where its references lead."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from warmgate.structured.schemas.reading import Node

_DATA = frozenset(("const", "default", "enum", "example", "examples"))
_BY_NAME = frozenset(
    ("$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties")
)


class Place(NamedTuple):
    node: Node
    path: tuple[str | int, ...]
    is_embedded: bool  # in a part with an address of its own, where `#` means that part


def places_in(root: Node | bool) -> list[Place]:
    """What stands under an unknown keyword counts too, since a reference may lead there."""
    return list(_places(root, (), False))


def _places(value: object, path: tuple[str | int, ...], is_embedded: bool) -> Iterator[Place]:
    if isinstance(value, list):
        for at, each in enumerate(value):
            yield from _places(each, (*path, at), is_embedded)
    elif isinstance(value, dict):
        is_embedded = is_embedded or bool(path and address_of(value))
        yield Place(value, path, is_embedded)
        for keyword, inner in value.items():
            if keyword in _BY_NAME and isinstance(inner, dict):
                for name, each in inner.items():
                    yield from _places(each, (*path, keyword, name), is_embedded)
            elif keyword not in _DATA and isinstance(inner, dict | list):
                yield from _places(inner, (*path, keyword), is_embedded)


def address_of(node: Node) -> str:
    address = node.get("$id", node.get("id"))
    return address.partition("#")[0] if isinstance(address, str) else ""


def target_of(place: Place, root: Node | bool) -> Node | bool | None:
    """None unless its `$ref` is a pointer that leads somewhere in the root."""
    reference = place.node.get("$ref")
    if place.is_embedded or not isinstance(reference, str) or reference[:2] not in ("#", "#/"):
        return None
    found: Any = root
    for step in unquote(reference).split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        try:
            found = found[int(name) if isinstance(found, list) else name]
        except (LookupError, TypeError, ValueError):
            return None
    return found if isinstance(found, dict | bool) else None
