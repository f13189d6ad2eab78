"""What the readers of the three APIs share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.translation.blocks import Citation
from warmgate.dialects.translation.replies.answer import Answer

_T = TypeVar("_T")
_MOST_TOKENS = 10**12
# Group 1 is an escape that is sound. Whatever else matches is half of a surrogate pair.
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)

Time = Annotated[float, Meta(ge=-1e18, le=1e18)]


class ReportedError(Exception):
    """The upstream's own error, inside a 200."""

    def __init__(self, report: Any) -> None:
        super().__init__()
        self.report = report


def unreadable(cause: object) -> ApiError:
    return ApiError(502, "upstream_failed", f"The upstream's reply cannot be translated: {cause}.")


def too_deep() -> ApiError:
    """For a value that could only just be decoded, and cannot be encoded inside another."""
    return unreadable("it is nested too deeply")


class Reader(ABC):
    """Tells an `Answer` what one API's reply says. It raises ReportedError, or else ApiError."""

    # How the event of an ordinary delta begins, up to its data.
    lead = b"data: "

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    @abstractmethod
    def read_body(self, body: bytes) -> None: ...

    @abstractmethod
    def read_event(self, data: bytes) -> None: ...

    @abstractmethod
    def ordinary_text(self, data: bytes) -> str | None:
        """The text of an event that only continues the last one read. It may raise one of UNREADABLE."""

    def end(self) -> None:
        self._answer.end()

    def _decoded(self, decode: Callable[[bytes], _T], data: bytes) -> _T:
        try:
            return decode(data)
        except UNREADABLE:
            mended = _ESCAPE.sub(lambda match: match[1] or rb"\ufffd", data).decode(errors="replace")
        try:
            value = decode(mended.encode())
        except UNREADABLE as error:
            raise unreadable(error) from None
        self._answer.drop("broken_characters")
        return value


def at(value: Any, *path: str) -> Any:
    """None unless the whole path is there. For fields whose odd shape is no reason to refuse an answer."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str | None:
    return found if isinstance(found := at(value, *path), str) else None


def count_at(value: Any, *path: str) -> int:
    found = at(value, *path)
    return int(found) if isinstance(found, int | float) and 0 < found < _MOST_TOKENS else 0


def url_citation(fields: Any, offset: int = 0) -> Citation:
    """From OpenAI's fields for one, which are the same in both of its APIs."""
    citation = Citation(text_at(fields, "url"), text_at(fields, "title"), text_at(fields, "content"))
    if end := count_at(fields, "end_index"):
        citation.start, citation.end = offset + count_at(fields, "start_index"), offset + end
    return citation
