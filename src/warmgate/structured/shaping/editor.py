"""What a stream's shaper asks of each API."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from warmgate.structured.shaping.contents import Json

BLOCKS_EVENT = "warmgate.blocks"


@dataclass(slots=True)
class Edit:
    """What goes out for one event of the upstream's."""

    before: list[Json] = field(default_factory=list)
    instead: list[Json] | None = None  # None keeps the event's own bytes
    after: list[Json] = field(default_factory=list)


class Editor(ABC):
    @abstractmethod
    def edit(self, event: Json, now: float) -> Edit: ...

    @abstractmethod
    def close(self) -> list[Json]:
        """All that is still open, when the stream ends or fails."""

    def drain(self) -> list[Json]:
        """The text that must not be overtaken by an event that cannot be read."""
        return []

    def release(self, until: float) -> list[Json]:
        """The text that came at or before a time, and may go."""
        return []

    @property
    def held_since(self) -> float | None:
        """When the oldest text that `release` could let go came."""
        return None

    @property
    def is_holding(self) -> bool:
        return False
