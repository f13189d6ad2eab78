"""A schema as choices between sets of plain rules.

Whatever is hard to say so (`not`, `if`, a dynamic reference, too many choices, a slow pattern) is left out.
The rules therefore allow all that the schema does, and perhaps more.
"""

import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from warmgate.structured.schemas.outline import Place, target_of
from warmgate.structured.schemas.reading import Node, write_tree
from warmgate.structured.schemas.syntax import KIND_BY_START, KINDS
from warmgate.structured.schemas.validators import Dialect

if TYPE_CHECKING:
    from jsonschema_rs import JsonTextValidator

UNLIMITED = sys.maxsize
_MOST_CHOICES = 32
_MOST_RULES = 32
_LONGEST_CHAIN = 40
_ON_SCALARS = frozenset(("const", "enum", "format", "pattern", "minLength", "maxLength", "multipleOf")) | {
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
}
_ON_CONTAINERS = frozenset(
    ("properties", "patternProperties", "additionalProperties", "propertyNames", "required")
) | {"items", "prefixItems", "minItems", "maxItems", "maxProperties"}
_SINCE_DRAFT_6 = ("const", "propertyNames")

Choices = frozenset[frozenset["Rule"]]
ANYTHING: Choices = frozenset((frozenset(),))
NOTHING: Choices = frozenset()


class Rule:
    """What one subschema says by itself."""

    def __init__(self, node: Node, scalars: "JsonTextValidator | None") -> None:
        self.scalars = scalars
        self.kinds = _kinds_in(node)
        self.longest = _count(node.get("maxLength"), UNLIMITED)
        self.words: list[str] | None = None  # the only strings that it allows
        if (values := _values_in(node)) is not None:
            self.words = [each for each in values if isinstance(each, str)]
            self.longest = max(map(len, self.words), default=0)
        required = node.get("required")
        self.required = frozenset(map(str, required) if isinstance(required, list) else ())
        self.most_members = _count(node.get("maxProperties"), UNLIMITED)
        self.fewest_items = _count(node.get("minItems"), 0)
        self.most_items = _count(node.get("maxItems"), UNLIMITED)
        self.names = self.other_members = self.other_items = ANYTHING
        self.members: dict[str, Choices] = {}
        self.patterned: list[tuple[Callable[[str], bool], Choices]] = []
        self.items: list[Choices] = []

    def member(self, name: str, written: str) -> Choices:
        found = [choices for matches, choices in self.patterned if matches(written)]
        if name in self.members:
            found.append(self.members[name])
        return all_of(found) if found else self.other_members

    def item(self, at: int) -> Choices:
        return self.items[at] if at < len(self.items) else self.other_items


class Rules:
    def __init__(
        self, root: Node | bool, places: list[Place], dialect: Dialect, slow: frozenset[str]
    ) -> None:
        self._root, self._dialect, self._slow_patterns = root, dialect, slow
        other_drafts = {place.path for place in places[1:] if "$schema" in place.node}
        self._places = {
            id(place.node): place
            for place in places
            if not other_drafts or other_drafts.isdisjoint(_starts_of(place.path))
        }
        self._choices: dict[int, Choices] = {}
        self._validators: dict[bytes, JsonTextValidator | None] = {}
        self._unlinked: list[tuple[Rule, Node]] = []

    def of_root(self) -> Choices:
        choices = self._expand(self._root)
        while self._unlinked:
            self._link(*self._unlinked.pop())
        return choices

    def _expand(self, node: object, chain: int = 0) -> Choices:
        if node is False:
            return NOTHING
        if (place := self._places.get(id(node))) is None or chain > _LONGEST_CHAIN:
            return ANYTHING
        if id(node) not in self._choices:
            self._choices[id(node)] = ANYTHING  # for a reference to itself
            self._choices[id(node)] = all_of(self._parts(place, chain + 1))
        return self._choices[id(node)]

    def _parts(self, place: Place, chain: int) -> list[Choices]:
        node, parts = place.node, []
        if "$ref" in node:
            parts.append(self._expand(target_of(place, self._root), chain))
            if self._dialect.draft <= 7:
                return parts
        if self._dialect.draft == 4:
            node = {word: value for word, value in node.items() if word not in _SINCE_DRAFT_6}
        if "type" in node or node.keys() & _ON_SCALARS or node.keys() & _ON_CONTAINERS:
            rule = Rule(node, self._scalar_validator(node))
            self._unlinked.append((rule, node))
            parts.insert(0, frozenset((frozenset((rule,)),)))
        parts += [self._expand(each, chain) for each in _listed(node.get("allOf"))]
        for branches in (node.get("anyOf"), node.get("oneOf")):
            if isinstance(branches, list):
                parts.append(any_of([self._expand(each, chain) for each in branches]))
        return parts

    def _link(self, rule: Rule, node: Node) -> None:
        rule.members = {name: self._expand(each) for name, each in _named(node.get("properties")).items()}
        rule.names = self._expand(node.get("propertyNames"))
        rule.other_members = self._expand(node.get("additionalProperties"))
        for pattern, each in _named(node.get("patternProperties")).items():
            if (matcher := self._validator({"pattern": pattern})) is None:
                rule.other_members = ANYTHING
            else:
                rule.patterned.append((matcher.is_valid, self._expand(each)))
        first, rest = (node.get("prefixItems") if self._dialect.draft == 20 else None), node.get("items")
        if isinstance(rest, list):
            first, rest = rest, node.get("additionalItems")
        rule.items, rule.other_items = [self._expand(each) for each in _listed(first)], self._expand(rest)

    def _scalar_validator(self, node: Node) -> "JsonTextValidator | None":
        words = node.keys() & _ON_SCALARS
        if "integer" in _types_in(node):
            words.add("type")
        return self._validator({word: node[word] for word in sorted(words)}) if words else None

    def _validator(self, node: Node) -> "JsonTextValidator | None":
        if isinstance(pattern := node.get("pattern"), str) and pattern in self._slow_patterns:
            return None  # only the verdict on the whole answer bounds its time
        if (written := write_tree(node)) not in self._validators:
            try:
                self._validators[written] = self._dialect.validator(written)
            except ValueError:  # what only a reference reaches was not held to the draft's rules
                self._validators[written] = None
        return self._validators[written]


def all_of(parts: Iterable[Choices]) -> Choices:
    result = ANYTHING
    for part in parts:
        if len(result) * len(part) <= _MOST_CHOICES:
            joined = frozenset(ours | theirs for ours in result for theirs in part)
            result = joined if all(len(rules) <= _MOST_RULES for rules in joined) else result
    return result


def any_of(parts: Iterable[Choices]) -> Choices:
    result = NOTHING.union(*parts)
    return ANYTHING if len(result) > _MOST_CHOICES or result >= ANYTHING else result


def _starts_of(path: tuple[str | int, ...]) -> list[tuple[str | int, ...]]:
    return [path[: length + 1] for length in range(len(path))]


def _kinds_in(node: Node) -> frozenset[str]:
    kinds = frozenset("number" if name == "integer" else str(name) for name in _types_in(node)) or KINDS
    if (values := _values_in(node)) is not None:
        kinds &= {KIND_BY_START[chr(write_tree(each)[0])] for each in values}
    return kinds


def _types_in(node: Node) -> list[Any]:
    return [types] if isinstance(types := node.get("type"), str) else _listed(types)


def _values_in(node: Node) -> list[Any] | None:
    values = [node["const"]] if "const" in node else node.get("enum")
    return values if isinstance(values, list) else None


def _count(value: object, default: int) -> int:
    return int(value) if isinstance(value, int | Decimal) and 0 <= value < UNLIMITED else default


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _named(value: object) -> Node:
    return value if isinstance(value, dict) else {}
