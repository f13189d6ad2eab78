"""What can be wrong with a schema or with an answer, and where."""

from collections.abc import Iterable
from typing import NamedTuple

_LONGEST_MESSAGE = 300


class Problem(NamedTuple):
    pointer: str
    message: str


class SchemaError(Exception):
    def __init__(self, pointer: str, message: str) -> None:
        super().__init__(pointer, message)
        self.pointer = pointer
        self.message = shortened(message)


class MisfitError(Exception):
    """No continuation can make the text valid."""

    def __init__(self, pointer: str, message: str) -> None:
        super().__init__(pointer, message)
        self.problem = Problem(shortened(pointer), shortened(message))


def pointer_to(path: Iterable[str | int]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def shortened(message: str) -> str:
    """The middle goes, since a message quotes the value first and gives its reason last."""
    if len(message) <= _LONGEST_MESSAGE:
        return message
    return f"{message[: _LONGEST_MESSAGE // 3]} … {message[-_LONGEST_MESSAGE * 2 // 3 :]}"
