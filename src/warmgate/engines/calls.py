"""How the model writes tool calls, and reading them back as they stream.

An answer is text, then any number of calls, each `CALL_TOOL name {"json": "arguments"}` on one line. The
grammar guarantees this shape, so reading needs no JSON parser. The marker is no model's special token.
"""

from collections.abc import Iterator

from warmgate.engines.chat_reply import Arguments, CallStart, Content, Text
from warmgate.engines.stops import StopFilter

MARKER = "CALL_TOOL "


def written_call(name: str, arguments: str) -> str:
    return f"{MARKER}{name} {arguments}"


class AnswerReader:
    """Splits one choice into text and calls. Stop sequences cut the text, never a call."""

    def __init__(self, choice: int, stops: list[str], *, may_call: bool, must_call: bool) -> None:
        self._choice = choice
        self._stops = StopFilter(stops)
        self._may_call = may_call
        self._held = ""
        self._in_text = not must_call
        self._in_arguments = False
        self.calls = 0

    @property
    def stopped_by(self) -> str | None:
        return self._stops.matched

    def feed(self, text: str, *, last: bool) -> Iterator[Content]:
        self._held += text
        if self._in_text and (passed := self._take_text(last)):
            yield Text(self._choice, passed)
        if not self._in_text and not self.stopped_by:
            yield from self._take_calls()

    def _take_text(self, last: bool) -> str:
        end = len(self._held)
        if self._may_call and MARKER in self._held:
            self._in_text = False
            end = len(self._held.partition(MARKER)[0].rstrip())
        elif self._may_call and not last:
            end = len(_without_start_of_marker(self._held).rstrip())
        text, self._held = self._held[:end], self._held[end:]
        return self._stops.feed(text, last=last or not self._in_text)

    def _take_calls(self) -> Iterator[Content]:
        while self._held:
            if self._in_arguments:
                arguments, line_end, self._held = self._held.partition("\n")
                self._in_arguments = not line_end
                if arguments:
                    yield Arguments(self._choice, self.calls - 1, arguments)
                continue
            name, space, rest = self._held.partition(MARKER)[2].partition(" ")
            if not space:
                return
            self._held, self._in_arguments = rest, True
            self.calls += 1
            yield CallStart(self._choice, self.calls - 1, name)


def _without_start_of_marker(text: str) -> str:
    starts = (MARKER[:size] for size in range(len(MARKER), 0, -1))
    return text.removesuffix(next((start for start in starts if text.endswith(start)), ""))
