"""Public schemas with labelled instances, and the many ways to write one instance."""

import json
import random
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from warmgate.structured.schemas import MisfitError, Schema, compile_schema

_DRAFTS = {
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


class Case(NamedTuple):
    name: str
    schema: Schema
    instances: list[tuple[Any, bool]]


def suite_cases(folder: Path, draft: str) -> Iterator[Case]:
    """The required cases of the JSON Schema Test Suite, less those that need its remote schemas."""
    remotes = folder / "test-suite" / "remotes"
    for path in sorted((folder / "test-suite" / "tests" / draft).glob("*.json")):
        for group in json.loads(path.read_text(encoding="utf-8")):
            schema = group["schema"]
            if path.stem == "refRemote" or _needs(remotes, schema):
                continue
            written = json.dumps({"$schema": _DRAFTS[draft]} | schema if isinstance(schema, dict) else schema)
            compiled = compile_schema(written.encode(), asserts_formats=False)
            yield Case(f"{path.stem}: {group['description']}", compiled, _instances(group))


def _needs(remotes: Path, schema: Any) -> bool:
    written = json.dumps(schema)
    names = (path.name for path in remotes.rglob("*.json"))
    return "localhost:1234" in written and any(name in written for name in names)


def real_cases(folder: Path) -> Iterator[Case]:
    """From JSONSchemaBench's MaskBench."""
    for line in (folder / "maskbench.jsonl").read_bytes().splitlines():
        group = json.loads(line)
        yield Case(group["name"], compile_schema(json.dumps(group["schema"]).encode()), _instances(group))


def _instances(group: dict[str, Any]) -> list[tuple[Any, bool]]:
    return [(each["data"], each["valid"]) for each in group["tests"]]


def rewritten(value: Any, chance: random.Random) -> str:
    """The same value, with other key order, blanks, escapes and number forms."""
    blank = chance.choice(("", "", " ", "\n  ", "\t", "\r\n"))
    if isinstance(value, dict):
        members = chance.sample(list(value.items()), len(value))
        inner = (f"{rewritten(key, chance)}{blank}:{rewritten(each, chance)}" for key, each in members)
        return "{" + blank + f",{blank}".join(inner) + blank + "}"
    if isinstance(value, list):
        return "[" + f"{blank},{blank}".join(rewritten(each, chance) for each in value) + blank + "]"
    if isinstance(value, str):
        return '"' + "".join(_escaped(character, chance) for character in value) + '"'
    if isinstance(value, int | float) and not isinstance(value, bool) and chance.random() < 0.3:
        exact = Decimal(repr(value))
        return chance.choice(
            (f"{exact:e}", f"{exact:E}", f"{exact:f}" + ("0" if "." in f"{exact:f}" else ".0"))
        )
    return json.dumps(value)


def _escaped(character: str, chance: random.Random) -> str:
    if chance.random() > 0.1:
        return json.dumps(character, ensure_ascii=False)[1:-1]
    return f"\\u{ord(character):04X}" if character.isascii() else json.dumps(character)[1:-1]


def pieces_of(text: str, chance: random.Random) -> Iterator[str]:
    at, longest = 0, chance.choice((1, 4, 9, 200))
    while at < len(text):
        yield text[at : (at := at + chance.randint(1, longest))]


def stopped_at(schema: Schema, text: str) -> int | None:
    """How many characters the checker needs in order to refuse a text."""
    checker = schema.checker()
    for at, character in enumerate(text, 1):
        try:
            checker.feed(character)
        except MisfitError:
            return at
    return None
