"""The checker's tables: what may stand at one place of an answer. Each is built when first reached."""

import json
import weakref
from collections.abc import Iterable

from warmgate.structured.schemas.rules import ANYTHING, NOTHING, UNLIMITED, Choices, Rule, all_of, any_of
from warmgate.structured.schemas.syntax import KIND_BY_START, KINDS

_MOST_SHAPES = 4096
Rules = frozenset[Rule]


class Shapes:
    """Whoever uses a shape holds this, so that a schema is freed without waiting for a full collection."""

    def __init__(self, root: Choices) -> None:
        self._known: dict[Choices, Shape] = {}
        self.anything = self.of(ANYTHING)
        self.root = self.of(root)

    def __del__(self) -> None:
        for shape in self._known.values():
            shape.forget_children()  # which may be its ancestors too

    def of(self, choices: Choices) -> "Shape":
        if (shape := self._known.get(choices)) is None:
            if len(self._known) >= _MOST_SHAPES:
                return self.anything
            shape = self._known[choices] = Shape(choices, self)
        return shape


class Shape:
    """Among several choices, it asks only what all of them ask."""

    def __init__(self, choices: Choices, shapes: Shapes) -> None:
        self._shapes: Shapes = weakref.proxy(shapes)
        self._by_kind = {
            kind: fitting
            for kind in KINDS
            if (fitting := [rules for rules in choices if all(kind in rule.kinds for rule in rules)])
        }
        self.kinds = frozenset(self._by_kind)
        self.starts = frozenset(start for start, kind in KIND_BY_START.items() if kind in self.kinds)
        self.checks_scalars = any(rule.scalars is not None for rules in choices for rule in rules)
        self._objects, self._arrays = self._by_kind.get("object", []), self._by_kind.get("array", [])
        self.longest = _loosest_limit(self._by_kind.get("string", []), "longest")
        self.most_members = _loosest_limit(self._objects, "most_members")
        self.most_items = _loosest_limit(self._arrays, "most_items")
        self.fewest_items = min(
            (max((rule.fewest_items for rule in rules), default=0) for rules in self._arrays), default=0
        )
        required = [frozenset[str]().union(*(rule.required for rule in rules)) for rules in self._objects]
        self.required = frozenset.intersection(*required) if required else frozenset()
        self.members: dict[str, Shape] = {}  # by the key as written, with its quotes
        self._first_items = max((len(rule.items) for rules in self._arrays for rule in rules), default=0)
        self._items: dict[int, Shape] = {}

    def member(self, name: str, written: str) -> "Shape":
        """Raises ValueError for a key that is not text."""
        allowed = [rules for rules in self._objects if self._allow_key(rules, written)]
        shape = self._shapes.of(
            any_of(all_of(rule.member(name, written) for rule in rules) for rules in allowed)
        )
        if "\\" not in written and any(name in rule.members for rules in allowed for rule in rules):
            self.members[written] = shape
        return shape

    def item(self, at: int) -> "Shape":
        at = min(at, self._first_items)
        if (shape := self._items.get(at)) is None:
            choices = any_of(all_of(rule.item(at) for rule in rules) for rules in self._arrays)
            shape = self._items[at] = self._shapes.of(choices)
        return shape

    def forget_children(self) -> None:
        self.members.clear()
        self._items.clear()

    def objection_to(self, scalar: str) -> str | None:
        """Raises ValueError for a string that is not text."""
        objector = None
        for rules in self._by_kind.get(KIND_BY_START[scalar[0]], ()):
            for rule in rules:
                if rule.scalars is not None and not rule.scalars.is_valid(scalar):
                    objector = rule.scalars
                    break
            else:
                return None
        if objector is None or len(self._by_kind[KIND_BY_START[scalar[0]]]) > 1:
            return f"{scalar} fits none of the schema's choices"
        return next(objector.iter_errors(scalar)).message

    def objection_to_length(self) -> str:
        choices = self._by_kind["string"]
        lists = [next((rule.words for rule in rules if rule.words), []) for rules in choices]
        if not all(lists):
            return f"it is longer than the {self.longest} characters that the schema allows"
        words = sorted({word for each in lists for word in each})
        return f"it is not one of {json.dumps(words, ensure_ascii=False)}"

    def _allow_key(self, rules: Rules, written: str) -> bool:
        return all(
            rule.names is ANYTHING
            or (rule.names is not NOTHING and self._shapes.of(rule.names).objection_to(written) is None)
            for rule in rules
        )


def _loosest_limit(choices: Iterable[Rules], name: str) -> int:
    limits = (min((getattr(rule, name) for rule in rules), default=UNLIMITED) for rules in choices)
    return max(limits, default=UNLIMITED)
