"""The base of every part of a configuration."""

from typing import TypeVar

from msgspec import Struct, structs


class Section(Struct, frozen=True, kw_only=True):
    pass


S = TypeVar("S", bound=Section)


def overridden(general: S, own: Section) -> S:
    """`general`, with every value that `own` gives in its place."""
    changes = {
        name: overridden(getattr(general, name), value) if isinstance(value, Section) else value
        for name, value in structs.asdict(own).items()
        if value is not None
    }
    return structs.replace(general, **changes)
