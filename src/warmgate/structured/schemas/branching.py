"""How deep an invalid answer may be before listing its errors costs too much.

A verdict takes linear time. Errors are listed for every branch of every `anyOf`, so their number can
double with each reference or level.
"""

from collections.abc import Iterator
from typing import Any

from warmgate.structured.schemas.outline import Place, target_of
from warmgate.structured.schemas.reading import Node
from warmgate.structured.schemas.syntax import MAX_DEPTH

_MOST_VISITS = 512
_DEPTHS = (MAX_DEPTH, 16, 8, 4, 2, 0)
_LONGEST_CHAIN = 150
_BESIDE = ("allOf", "anyOf", "oneOf", "if", "then", "else")
_BELOW = ("items", "prefixItems", "additionalItems", "additionalProperties")


class _TooManyError(Exception):
    pass


def deepest_explained(root: Node | bool, places: list[Place]) -> int:
    """-1 if no answer is shallow enough."""
    if not any(word in place.node for place in places for word in ("$ref", "$dynamicRef", "$recursiveRef")):
        return MAX_DEPTH
    visits = _Visits(root, places)
    for depth in _DEPTHS:
        try:
            visits.count(root, depth, 0)
        except _TooManyError:
            continue
        return depth
    return -1


class _Visits:
    """How many subschemas can apply along one path of an answer."""

    def __init__(self, root: Node | bool, places: list[Place]) -> None:
        self._root = root
        self._places = {id(place.node): place for place in places}
        self._counts: dict[tuple[int, int], int] = {}
        self._most_counts = 20 * len(places) + 1000

    def count(self, node: object, depth: int, chain: int) -> int:
        if not isinstance(node, dict):
            return 1
        if (known := self._counts.get((id(node), depth))) is not None:
            return known
        if chain > _LONGEST_CHAIN or len(self._counts) > self._most_counts:
            raise _TooManyError
        total = 1 + sum([self.count(each, depth, chain + 1) for each in self._beside(node)])
        if depth:
            total += max([self.count(each, depth - 1, chain + 1) for each in _below(node)], default=0)
        if total > _MOST_VISITS:
            raise _TooManyError
        self._counts[id(node), depth] = total
        return total

    def _beside(self, node: Node) -> Iterator[object]:
        yield from _under(node, _BESIDE, ("dependencies", "dependentSchemas"))
        if node.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
            place = self._places.get(id(node))
            if place is None or (target := target_of(place, self._root)) is None:
                raise _TooManyError
            yield target


def _below(node: Node) -> Iterator[object]:
    return _under(node, _BELOW, ("properties", "patternProperties"))


def _under(node: Node, direct: tuple[str, ...], by_name: tuple[str, ...]) -> Iterator[Any]:
    for keyword in node.keys() & direct:
        yield from inner if isinstance(inner := node[keyword], list) else [inner]
    for keyword in node.keys() & by_name:
        yield from inner.values() if isinstance(inner := node[keyword], dict) else ()
