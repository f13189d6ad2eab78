"""One JSON text within a stream: the answer, or the arguments of a call."""

from warmgate.core.units import MB
from warmgate.structured.schemas import MisfitError, Problem, Schema
from warmgate.structured.unwrapping import Unwrapper
from warmgate.structured.verdicts import Findings, ViolationError, late_text

MAX_CHARACTERS = 16 * MB


class Lane:
    __slots__ = ("_given", "_is_closed", "_room", "_schema", "_sent", "_tool", "_unwrapper")

    def __init__(self, schema: Schema, tool: str | None = None, may_precede_call: bool = False) -> None:
        self._schema = schema
        self._tool = tool
        self._unwrapper = Unwrapper(schema, may_precede_call)
        self._given: list[str] = []
        self._sent: list[str] = []
        self._room = MAX_CHARACTERS
        self._is_closed = False

    @property
    def given(self) -> str:
        return "".join(self._given)

    @property
    def sent(self) -> str:
        return "".join(self._sent)

    @property
    def is_complete(self) -> bool:
        return self._unwrapper.is_complete

    def feed(self, piece: str) -> str:
        """What to send: the very same string, if nothing changes. Raises ViolationError."""
        self._given.append(piece)
        self._room -= len(piece) + 8
        if self._room < 0:
            if self._is_closed:
                return self._after_its_end(piece)
            raise self._violation([Problem("", f"it is over {MAX_CHARACTERS:,} characters long")])
        try:
            json = self._unwrapper.feed(piece)
        except MisfitError as error:
            raise self._violation([error.problem]) from None
        self._sent.append(json)
        return json

    def close(self, findings: Findings) -> str:
        """The rest of a text that claims to be whole. Raises ViolationError."""
        if self._is_closed:
            return ""
        self._is_closed, self._room = True, 0
        if not (sent := self.sent):  # with all of it at hand, more can be made of it
            rest = findings.mend(self._schema, self.given, self._tool)
        else:
            try:
                rest = self._unwrapper.finish()
            except MisfitError as error:
                raise self._violation([error.problem]) from None
            if problems := self._schema.problems(sent + rest, has_passed_checker=True):
                raise self._violation(problems)
            findings.note_mended(self._unwrapper.mended)
        self._sent.append(rest)
        return rest

    def release(self) -> str:
        """What has been kept back of a text that turns out not to be an answer, or not a whole one."""
        given, sent = self.given, self.sent
        rest = given[len(sent) :] if given.startswith(sent) else ""
        self._sent.append(rest)
        return rest

    def _after_its_end(self, piece: str) -> str:
        self._given.pop()
        if piece.strip():
            raise late_text(self.given + piece, self._tool)
        return ""

    def _violation(self, problems: list[Problem]) -> ViolationError:
        return ViolationError(problems, self.given, self._tool)
