"""Reasoning that a model wrote into its text. Only a <think> that opens the text counts as a tag."""

from enum import Enum, auto

_OPENING = "<think>"
_CLOSING = "</think>"
_MOST_LEADING_SPACE = 256


class _Place(Enum):
    BEFORE = auto()
    INSIDE = auto()
    AFTER = auto()


class ThinkTags:
    def __init__(self) -> None:
        self._place = _Place.BEFORE
        self._held = ""
        self._follows_tag = False

    @property
    def is_settled(self) -> bool:
        """Whether more text with no "<" in it would go where the last went, unchanged."""
        return not (self._held or self._follows_tag)

    @property
    def is_over(self) -> bool:
        return self._place is _Place.AFTER and self.is_settled

    def split(self, text: str) -> tuple[str, str]:
        """The reasoning and the answer in the next piece of text."""
        text, self._held = self._held + text, ""
        reasoning = ""
        if self._place is _Place.BEFORE:
            text = self._enter(text)
        if self._place is _Place.INSIDE:
            reasoning, text = self._leave(self._trimmed(text))
        return reasoning, self._trimmed(text)

    def flush(self) -> tuple[str, str]:
        """What was held because it might have become a tag."""
        held, self._held = self._held, ""
        if self._place is _Place.INSIDE:
            return held, ""
        if held:
            self._place = _Place.AFTER
        return "", held

    def _enter(self, text: str) -> str:
        start = text.lstrip()
        if len(text) - len(start) > _MOST_LEADING_SPACE:
            self._place = _Place.AFTER
        elif start.startswith(_OPENING):
            self._place, self._follows_tag = _Place.INSIDE, True
            return start[len(_OPENING) :]
        elif _OPENING.startswith(start):
            self._held = text
            return ""
        else:
            self._place = _Place.AFTER
        return text

    def _leave(self, text: str) -> tuple[str, str]:
        reasoning, tag, rest = text.partition(_CLOSING)
        if tag:
            self._place, self._follows_tag = _Place.AFTER, True
        elif (at := text.rfind("<")) >= 0 and _CLOSING.startswith(text[at:]):
            reasoning, self._held = text[:at], text[at:]
        return reasoning, rest

    def _trimmed(self, text: str) -> str:
        if self._follows_tag and (text := text.lstrip()):
            self._follows_tag = False
        return text
