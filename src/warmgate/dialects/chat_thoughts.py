"""Moves the text in a Chat answer's <think> tags to `reasoning_content`, and leaves all else as it was."""

import re

from msgspec import Raw

from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.translation.replies.think_tags import ThinkTags
from warmgate.dialects.translation.requests.raw_objects import elements, encoded, members, text

_DATA = re.compile(rb"^(data: ?)([^\r\n]+)", re.MULTILINE)
_MOST_CHOICES = 128


class ThoughtLifter:
    """For one answer."""

    def __init__(self) -> None:
        self._tags: dict[bytes, ThinkTags] = {}  # by the index of a choice

    def in_body(self, body: bytes) -> bytes:
        return self._in_completion(body, "message")

    def in_events(self, events: bytes) -> bytes:
        return _DATA.sub(lambda line: line[1] + self._in_completion(line[2], "delta"), events)

    def _in_completion(self, data: bytes, slot: str) -> bytes:
        try:
            completion = members(Raw(data))
            choices = elements(completion.get("choices"))
            lifted = [self._in_choice(choice, slot) for choice in choices]
        except UNREADABLE:
            return data
        return data if lifted == choices else bytes(encoded({**completion, "choices": lifted}))

    def _in_choice(self, raw: Raw, slot: str) -> Raw:
        choice = members(raw)
        index, message = bytes(choice.get("index", b"0")), members(choice.get(slot))
        if slot == "message":
            tags = ThinkTags()
        elif index in self._tags or (len(self._tags) < _MOST_CHOICES and len(index) < 4):
            tags = self._tags.setdefault(index, ThinkTags())
        else:
            return raw
        written = text(message.get("content")) or ""
        reasoning, content = tags.split(written)
        if slot == "message" or text(choice.get("finish_reason")):
            last_reasoning, last_content = tags.flush()
            reasoning, content = reasoning + last_reasoning, content + last_content
        if content == written and not reasoning:
            return raw
        message["content"] = encoded(content)
        if reasoning:
            message["reasoning_content"] = encoded((text(message.get("reasoning_content")) or "") + reasoning)
        return encoded({**choice, slot: message})
