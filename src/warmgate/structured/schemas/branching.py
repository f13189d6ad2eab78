"""How many errors the validator might build for an invalid answer, before it gives the first.

It builds one for each missing key and for every branch of every `anyOf`, so their number can double with
each reference or level, and is multiplied by the answer's values.
"""

import sys
from collections.abc import Iterator
from typing import Any

from warmgate.structured.schemas.outline import Place, target_of
from warmgate.structured.schemas.reading import Node
from warmgate.structured.schemas.syntax import MAX_DEPTH, depth_of

_MOST_VISITS = 10_000
_DEPTHS = (0, 2, 4, 8, 16, MAX_DEPTH)
_LONGEST_CHAIN = 150
# An error copies its value, and its `enum`.
_CHARACTERS_PER_VALUE = 200
_CHOICES_PER_ERROR = 16
_BESIDE = ("allOf", "anyOf", "oneOf", "if", "then", "else")
_BELOW = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
)


class _TooManyError(Exception):
    pass


class Branching:
    def __init__(self, root: Node | bool, places: list[Place]) -> None:
        self.has_choices = any("anyOf" in place.node or "oneOf" in place.node for place in places)
        self._by_depth: dict[int, int] = {}
        visits = _Visits(root, places)
        for depth in _DEPTHS:
            try:
                self._by_depth[depth] = visits.count(root, depth, 0)
            except _TooManyError:
                break

    def most_errors(self, json: str) -> int:
        values = 1 + sum(map(json.count, ",[{")) + len(json) // _CHARACTERS_PER_VALUE
        depth = depth_of(json)
        return next((values * each for most, each in self._by_depth.items() if depth <= most), sys.maxsize)


class _Visits:
    """How many errors can arise along one path of an answer."""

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
        total = _own_errors(node) + sum([self.count(each, depth, chain + 1) for each in self._beside(node)])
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


def _own_errors(node: Node) -> int:
    lists = _under(node, (), ("dependencies", "dependentRequired"))
    keys = sum(len(each) for each in (node.get("required"), *lists) if isinstance(each, list))
    return (
        1 + keys + (len(values) // _CHOICES_PER_ERROR if isinstance(values := node.get("enum"), list) else 0)
    )


def _below(node: Node) -> Iterator[object]:
    return _under(node, _BELOW, ("properties", "patternProperties"))


def _under(node: Node, direct: tuple[str, ...], by_name: tuple[str, ...]) -> Iterator[Any]:
    for keyword in node.keys() & direct:
        yield from inner if isinstance(inner := node[keyword], list) else [inner]
    for keyword in node.keys() & by_name:
        yield from inner.values() if isinstance(inner := node[keyword], dict) else ()
