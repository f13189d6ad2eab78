"""Which schemas the grammar engine will enforce for a request.

A schema that cannot be compiled is refused by name. Only a tool that is not `strict` is loosened: first
by ignoring keywords that the engine lacks, then to any JSON object.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

from warmgate.core.errors import ApiError
from warmgate.engines.closing import COMPOSING, closed, objects_in
from warmgate.engines.limits import LONGEST_SCHEMA, MOST_COUNTED_ITEMS
from warmgate.engines.tools import Tool

# Given free rein between JSON tokens, a small model can fill its whole allowance with blank lines.
JSON_LAYOUT = (("whitespace_flexible", False), ("item_separator", ", "), ("key_separator", ": "))
COUNTS = frozenset({"minItems", "maxItems", "minProperties", "maxProperties"})
FAULTY_LINE = re.compile(r"Invalid grammar\. at (\d+)\(")
# Where a complaint goes on to quote the grammar, a backtrace or the text so far.
DETAILS = re.compile(r"\n(?: *\d+ \||<)")
# Complaints that name the engine's insides, by how they begin.
PLAINER = MappingProxyType(
    {
        "oneOf constraints": "the branches of a `oneOf` may overlap; use `anyOf`",
        "NoExtensionBias": "no text can complete it, as when a `$ref` leads only to itself",
    }
)


@dataclass(frozen=True)
class Constraint:
    param: str
    schema: dict[str, Any]
    lenient: bool = False
    is_loosened: bool = False

    @cached_property
    def rule(self) -> str:
        """The body of a Lark rule, on one line. The caller's own options for the engine are overwritten."""
        options = dict(JSON_LAYOUT, lenient=self.lenient, coerce_one_of=self.lenient)
        return "%json " + json.dumps(closed(self.schema) | {"x-guidance": options})

    @property
    def may_loosen(self) -> bool:
        return self.lenient and not self.is_loosened

    def loosened(self, complaint: str) -> "Constraint":
        if not self.may_loosen:
            raise unenforceable(self.param, complaint)
        return replace(self, schema={"type": "object"}, is_loosened=True)


def arguments_constraint(tool: Tool) -> Constraint:
    schema = {"type": "object"} | tool.parameters
    if schema.get("properties") == {} and not schema.get("required") and not COMPOSING & schema.keys():
        # Elsewhere an object that lists nothing is free-form. Here it is a tool without arguments.
        schema = {"additionalProperties": False} | schema
    return Constraint(f"{tool.path}.function.parameters", schema, lenient=not tool.strict)


def enforceable(constraints: list[Constraint], complaint_about: Callable[[str], str]) -> list[Constraint]:
    """`complaint_about` tries a grammar, and gives the engine's complaint or an empty string."""
    settled = [each.loosened(excess) if (excess := _excess(each.schema)) else each for each in constraints]
    first = 0
    while settled and (complaint := complaint_about(_any_of(settled[first:]))):
        suspects = [first + index for index in _suspects(settled[first:], complaint)]
        for index in suspects:
            settled[index] = settled[index].loosened(complaint)
        if FAULTY_LINE.match(complaint):
            # The engine compiles in order, so the earlier ones have passed.
            first = suspects[0]
    return settled


def unenforceable(param: str, complaint: str) -> ApiError:
    summary = DETAILS.split(complaint, maxsplit=1)[0].rpartition("failed to compile JSON schema: ")[2]
    reason = " ".join(summary.split())[:300]
    reason = next((plain for start, plain in PLAINER.items() if reason.startswith(start)), reason)
    message = f"`{param}` has a schema that the local model cannot enforce: {reason}"
    return ApiError(400, "invalid_value", message, param=param)


def _any_of(constraints: list[Constraint]) -> str:
    """A grammar with a line for each constraint, in order, so that a complaint's line number names one."""
    rules = [f"schema{index}: {each.rule}" for index, each in enumerate(constraints)]
    # As a tool's name does, the number spares the parser from opening every schema at once.
    choices = (f'"{index} " schema{index}' for index in range(len(rules)))
    return "\n".join([*rules, "start: " + " | ".join(choices)])


def _suspects(constraints: list[Constraint], complaint: str) -> list[int]:
    if line := FAULTY_LINE.match(complaint):
        return [int(line[1]) - 1]
    if suspects := [index for index, each in enumerate(constraints) if each.may_loosen]:
        return suspects
    remaining = [each.param for each in constraints if not each.is_loosened]
    raise unenforceable(remaining[0] if len(remaining) == 1 else "tools", complaint)


def _excess(schema: dict[str, Any]) -> str:
    """The engine recurses through a schema and unrolls its counts, with no limit of its own on either."""
    if len(json.dumps(schema, ensure_ascii=False, separators=(",", ":"))) > LONGEST_SCHEMA:
        return f"it is longer than {LONGEST_SCHEMA:,} characters"
    if sum(_counts(schema)) > MOST_COUNTED_ITEMS:
        return f"its counts of items and properties add up to more than {MOST_COUNTED_ITEMS:,}"
    return ""


def _counts(schema: dict[str, Any]) -> Iterator[float]:
    for node in objects_in(schema):
        counts = (node[name] for name in COUNTS & node.keys())
        yield from (min(abs(n), MOST_COUNTED_ITEMS + 1) for n in counts if isinstance(n, int | float))
