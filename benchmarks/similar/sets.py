"""The sets of labelled pairs."""

from pathlib import Path
from random import Random

from warmgate.core.errors import SetupError
from warmgate.similar.evaluation.pairs import Pair, read_pairs

from ..overhead.errors import UnavailableError

_OWN = ("own", "held_out")


def read_set(data: Path, name: str) -> list[Pair]:
    folder = Path(__file__).parent / "pairs" if name in _OWN else data
    try:
        return read_pairs(folder / f"{name}.jsonl")
    except SetupError as error:
        raise UnavailableError(str(error)) from None


def sample(pairs: list[Pair], most: int, seed: int) -> list[Pair]:
    return Random(seed).sample(pairs, min(most, len(pairs)))


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"
