"""What became of an answer that had to be JSON."""

from collections.abc import Sequence
from enum import Enum

from warmgate.structured.schemas import Problem, Schema
from warmgate.structured.unwrapping import unwrap


class Ending(Enum):
    """Each value is what the caller is told."""

    ANSWERED = "valid"
    CALLED_TOOLS = "tool-calls"
    CUT_OFF = "cut-off"
    REFUSED = "refusal"
    FAILED = "error"

    @property
    def is_checked(self) -> bool:
        return self in (Ending.ANSWERED, Ending.CALLED_TOOLS)


class ViolationError(Exception):
    def __init__(self, problems: Sequence[Problem], text: str, tool: str | None = None) -> None:
        super().__init__()
        self.problems = problems
        self.text = text
        self.tool = tool


class Findings:
    """Of one reply, over all its choices."""

    __slots__ = ("ending", "may_call", "mended")

    def __init__(self, may_call: bool = True) -> None:
        self.may_call = may_call  # the request offers tools
        self.ending = Ending.ANSWERED
        self.mended: tuple[str, ...] = ()

    def note_ending(self, ending: Ending) -> None:
        """Raises ViolationError."""
        if ending is Ending.CALLED_TOOLS and not self.may_call:
            raise ViolationError([Problem("", "it calls a tool, though none was offered")], "")
        if self.ending.is_checked and ending is not Ending.ANSWERED:
            self.ending = ending

    def note_earlier_text(self, text: str) -> None:
        """SDKs join it to the answer, and only a tool's use explains it. Raises ViolationError."""
        if not self.may_call and text.strip():
            raise ViolationError([Problem("", "it is not the only text of the reply")], text)

    def note_mended(self, names: Sequence[str]) -> None:
        self.mended = tuple(dict.fromkeys((*self.mended, *names)))

    def mend(self, schema: Schema, text: str, tool: str | None = None) -> str:
        """Valid JSON: the text itself, or what it wraps. Raises ViolationError."""
        given = "{}" if tool is not None and not text.strip() else text  # as for a tool with no parameters
        if not (problems := schema.problems(given)):
            return given
        if (inner := unwrap(text, schema.roots)) is None or (problems := schema.problems(inner.json)):
            raise ViolationError(problems, text, tool)
        self.note_mended(inner.mended)
        return inner.json


def late_text(text: str, tool: str | None = None) -> ViolationError:
    return ViolationError([Problem("", "more follows after the upstream said that it had ended")], text, tool)


def no_answer() -> ViolationError:
    return ViolationError([Problem("", "the reply holds no answer")], "")
