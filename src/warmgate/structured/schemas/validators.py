"""jsonschema-rs, always offline and with bounded patterns. It loads with the first schema."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from warmgate.core.units import KB, MB
from warmgate.structured.schemas.faults import SchemaError, pointer_to
from warmgate.structured.schemas.outline import Place
from warmgate.structured.schemas.reading import Node, write_tree

if TYPE_CHECKING:
    from jsonschema_rs import JsonTextValidator

# Compiling holds the interpreter's lock, for a time that follows these sizes.
_PATTERN_SIZES = (8 * KB, 64 * KB, 512 * KB, 4 * MB)
MAX_PATTERN_BYTES = 16 * MB
_DRAFTS = {
    "draft-04/schema": 4,
    "draft-06/schema": 6,
    "draft-07/schema": 7,
    "draft/2019-09/schema": 19,
    "draft/2020-12/schema": 20,
    "schema": 20,
}


class Dialect(NamedTuple):
    draft: int
    asserts_formats: bool
    backtracks: int  # for one pattern on one string

    def validator(self, written: bytes, pattern_size: int = _PATTERN_SIZES[-1]) -> "JsonTextValidator":
        """Raises ValueError."""
        import jsonschema_rs as rs

        drafts = {4: rs.Draft4, 6: rs.Draft6, 7: rs.Draft7, 19: rs.Draft201909, 20: rs.Draft202012}
        return rs.JsonTextValidator(
            written.decode(),
            draft=drafts[self.draft],
            validate_formats=self.asserts_formats,
            offline=True,
            pattern_options=rs.FancyRegexOptions(self.backtracks, pattern_size, 256 * KB),
        )


def draft_of(root: Node | bool, places: Iterable[Place]) -> int:
    if not isinstance(root, dict) or (address := root.get("$schema")) is None:
        has_older_tuples = any(isinstance(place.node.get("items"), list) for place in places)
        return 19 if has_older_tuples else 20
    if (draft := _DRAFTS.get(str(address).rstrip("#").partition("://json-schema.org/")[2])) is None:
        raise SchemaError("/$schema", "it names none of the drafts 4, 6, 7, 2019-09 and 2020-12")
    return draft


def compiled_size_of_patterns(places: Iterable[Place], dialect: Dialect) -> int:
    """At most. A pattern that does not compile is left for the whole schema's compiler to report."""
    total = 0
    sizes: dict[str, int] = {}
    for node, path, _ in places:
        by_key = node.get("patternProperties")
        for pattern in (node.get("pattern"), *(by_key if isinstance(by_key, dict) else ())):
            if isinstance(pattern, str) and pattern not in sizes:
                sizes[pattern] = _size_of(pattern, dialect)
                if (total := total + sizes[pattern]) > MAX_PATTERN_BYTES:
                    message = f"its patterns come to over {MAX_PATTERN_BYTES // MB} MB once compiled"
                    raise SchemaError(pointer_to(path), message)
    return total


def _size_of(pattern: str, dialect: Dialect) -> int:
    written = write_tree({"pattern": pattern})
    for size in _PATTERN_SIZES[:-1]:
        try:
            dialect.validator(written, size)
        except ValueError:
            continue
        return size
    return _PATTERN_SIZES[-1]
