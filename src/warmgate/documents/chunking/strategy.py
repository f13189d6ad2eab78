"""How to cut, and into what sizes."""

from typing import Literal, Self, get_args

from msgspec import Struct

Kind = Literal["structure", "sentence", "recursive", "window", "similarity"]
KINDS: tuple[Kind, ...] = get_args(Kind)

DEFAULT_SIZE = 250
SMALLEST_SIZE, LARGEST_SIZE = 16, 8192


class Strategy(Struct, frozen=True):
    """Sizes are in estimated tokens, and None is the default. One that is out of range is a ValueError."""

    kind: Kind = "structure"
    size: int | None = None  # the most in a chunk, its overlap included
    overlap: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"The chunking strategy must be one of {', '.join(KINDS)}, not {self.kind!r}.")
        if not SMALLEST_SIZE <= self.most_tokens <= LARGEST_SIZE:
            raise ValueError(
                f"A chunk's size must be {SMALLEST_SIZE} to {LARGEST_SIZE} tokens, not {self.size}."
            )
        if not 0 <= self.shared_tokens <= self.most_tokens // 2:
            raise ValueError(
                f"The overlap must be 0 to {self.most_tokens // 2}, half the size, not {self.overlap}."
            )

    @classmethod
    def static(cls, max_chunk_size_tokens: int, chunk_overlap_tokens: int) -> Self:
        """OpenAI's strategy of that name."""
        return cls("sentence", max_chunk_size_tokens, chunk_overlap_tokens)

    @property
    def most_tokens(self) -> int:
        return DEFAULT_SIZE if self.size is None else self.size

    @property
    def shared_tokens(self) -> int:
        if self.overlap is None:
            return self.most_tokens // 4 if self.kind == "window" else 0
        return self.overlap
