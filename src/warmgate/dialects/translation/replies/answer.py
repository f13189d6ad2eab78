"""What a reader tells of a reply, made into blocks on the caller's terms.

- Text, reasoning and refusals are prose. One block of prose is open at a time, until another block begins.
- A tool call stays open until its reader closes it, or the reply ends.
- While a schema's tool may be called, text is held. If it is called, its arguments are the only text.
- What cannot be carried is named in `dropped`.
"""

import re
from typing import Any

from msgspec.structs import replace

from warmgate.dialects.translation.blocks import Citation, Reasoning, Refusal, Text, ToolCall
from warmgate.dialects.translation.replies.arguments import CustomInput, NeverEmpty, is_json_object
from warmgate.dialects.translation.replies.reply import Events, Stop, Writer
from warmgate.dialects.translation.replies.sequence import ENTRY_BYTES, PIECE_BYTES, Part, Sequence, too_large
from warmgate.dialects.translation.replies.think_tags import ThinkTags
from warmgate.dialects.translation.sealing import Opaque
from warmgate.dialects.translation.terms import CallersTool

_MOST_DROPPED_NAMES = 32
_LONGEST_DROPPED_NAME = 64
_NOT_FOR_A_HEADER = re.compile(r"[^\w.-]", re.ASCII)

_Prose = type[Text] | type[Reasoning] | type[Refusal]


class Answer:
    def __init__(self, writer: Writer, events: Events) -> None:
        self.terms = writer.terms
        self.reply = writer.reply
        self.sequence = Sequence(self.reply, events)
        self.dropped: tuple[str, ...] = ()
        self.has_started = self.has_ended = self.has_hidden_reasoning = False
        # Where the last text went, if more of its kind can go there by `extend`.
        self.flowing: Part | None = None
        self._events = events
        self._has_custom_tools = writer.has_custom_tools
        self._has_broken_call = self._is_hidden = False
        self._prose: Part | None = None
        self._citations: list[Citation] = []
        self._held_text: list[str] | None = None if self.terms.schema_tool is None else []
        self._has_called_schema_tool = False
        self._call_ids: set[str] = set()
        self._tags = ThinkTags() if self.terms.lifts_think_tags else None

    @property
    def is_intact(self) -> bool:
        return not (self.dropped or self._has_broken_call)

    def start(self, model: str | None = None, created: float | None = None) -> None:
        if not self.has_started:
            self.has_started = True
            self.reply.model = model or self.reply.model
            self.reply.created = int(created or self.reply.created)
            self.sequence.written.append(self._events.start())

    def extend(self, part: Part, text: str) -> bytes | None:
        """The short path, for more text of the `flowing` part. None if this text needs the long one."""
        if self._tags is not None and "<" in text:
            return None
        sequence = self.sequence
        sequence.room -= len(text) + PIECE_BYTES
        if sequence.room < 0:
            raise too_large()
        if part.sieve is not None and not (text := part.sifted(text)):
            return b""
        part.pieces.append(text)
        return b"" if self._is_hidden else self._events.delta(text)

    def text(self, text: str) -> None:
        if (tags := self._tags) is None:
            self._say(Text, text)
            return
        self._say_both(*tags.split(text))
        if tags.is_over:
            self._tags = None
        elif not tags.is_settled:
            self.flowing = None

    def reasoning(self, text: str) -> None:
        self._say(Reasoning, text)

    def refusal(self, text: str) -> None:
        self._say(Refusal, text)

    def cite(self, citation: Citation) -> None:
        """For the open text or else the next. Without offsets, it covers all of that text."""
        if not citation.url:
            self.drop("citation")
            return
        self.sequence.charge(
            ENTRY_BYTES + len(citation.url + (citation.title or "") + (citation.quoted or ""))
        )
        self._citations.append(citation)

    def sign(self, payload: dict[str, Any]) -> None:
        """Ends the open reasoning with its issuer's fields, or makes a block of them alone."""
        opaque = Opaque(self.terms.issuer, self.terms.upstream_api, payload)
        part = self._prose
        thinking = part.text if part and isinstance(part.block, Reasoning) else ""
        # A signature holds only for its exact text, which Chat joins with other blocks' and callers drop.
        if "signature" in payload and (self.terms.caller_api == "chat" or not self.terms.shows_reasoning):
            payload["thinking"] = thinking
        if part and isinstance(part.block, Reasoning) and self.terms.shows_reasoning:
            part.block.opaque = opaque
            self.end_prose()
        else:
            self.close(self._begin(Part(Reasoning("", opaque))))

    def end_prose(self) -> None:
        if self._tags is not None:
            self._say_both(*self._tags.flush())
        self._close_prose()

    def call(
        self, call_id: str | None, name: str, is_custom: bool, namespace: str | None = None
    ) -> Part | None:
        """None if the caller's API has no such calls."""
        if is_custom and not self._has_custom_tools:
            self.drop("custom_tool_call")
            return None
        self.sequence.charge(len(name) + len(call_id or "") + len(namespace or ""))
        if name == self.terms.schema_tool:
            return self._begin_schema_answer()
        tool = self.terms.tools.get(name) or CallersTool(name, namespace)
        call_id = self.usable_id(call_id)
        self._call_ids.add(call_id)
        block = ToolCall(call_id, tool.name, "", is_custom or tool.is_custom, tool.namespace)
        if is_custom:
            return self._begin(Part(block))
        return self._begin(Part(block, CustomInput() if tool.is_custom else NeverEmpty()))

    def usable_id(self, call_id: str | None) -> str:
        """The id that the next call will have."""
        if call_id and call_id not in self._call_ids:
            return call_id
        return f"call_{self.terms.unique[:24]}_{len(self._call_ids)}"

    def arguments(self, part: Part, text: str) -> None:
        self.flowing = None
        if not part.is_closed:
            self.sequence.append(part, text)
            self._flow(part)
        elif text.strip():
            self.drop("late_arguments")

    def close(self, part: Part) -> None:
        self.flowing = None
        if part.is_closed:
            return
        text, block = self.sequence.settle(part), part.block
        if isinstance(block, ToolCall):
            self._has_broken_call |= not (block.is_custom or is_json_object(text))
        elif isinstance(block, Text):
            block.citations = tuple(_within(each, len(text)) for each in self._citations)
            self._citations.clear()
        self.sequence.close(part)

    def drop(self, kind: str | None) -> None:
        name = _NOT_FOR_A_HEADER.sub("_", (kind or "unknown")[:_LONGEST_DROPPED_NAME])
        if name not in self.dropped and len(self.dropped) < _MOST_DROPPED_NAMES:
            self.dropped += (name,)

    def end(self) -> None:
        self.start()
        self.end_prose()
        held, self._held_text = self._held_text, None
        if held and not self._has_called_schema_tool:
            self._say(Text, "".join(held))
            self._close_prose()
        while self.sequence.unsent:
            self.close(self.sequence.unsent[0])
        if self._citations:
            self.drop("citation")
        if self.reply.stop in (Stop.END, Stop.TOOLS):
            self.reply.stop = Stop.TOOLS if self._call_ids else Stop.END
        self.has_ended = True
        self.sequence.written.append(self._events.end())

    def _begin_schema_answer(self) -> Part | None:
        if self._has_called_schema_tool:
            self.drop("repeated_answer")
            return None
        self._has_called_schema_tool = True
        self._citations.clear()
        return self._begin(Part(Text(""), NeverEmpty()))

    def _say_both(self, reasoning: str, text: str) -> None:
        self._say(Reasoning, reasoning)
        self._say(Text, text)

    def _say(self, kind: _Prose, text: str) -> None:
        if not text:
            return
        if kind is Text and self._held_text is not None:
            self._close_prose()
            self.sequence.charge(len(text) + PIECE_BYTES)
            self._held_text.append(text)
            return
        part = self._prose
        is_hidden = kind is Reasoning and not self.terms.shows_reasoning
        if part is None or not isinstance(part.block, kind):
            self.start()
            self._close_prose()
            part = self._prose = Part(kind(""))
            if is_hidden:
                self.has_hidden_reasoning = True
            else:
                self.sequence.add(part)
        self.sequence.append(part, text)
        self._flow(part, is_hidden)

    def _flow(self, part: Part, is_hidden: bool = False) -> None:
        self._is_hidden = is_hidden
        self.flowing = part if is_hidden or self.sequence.is_live(part) else None

    def _begin(self, part: Part) -> Part:
        self.start()
        self.end_prose()
        self.sequence.add(part)
        return part

    def _close_prose(self) -> None:
        part, self._prose, self.flowing = self._prose, None, None
        if part is not None:
            self.close(part)


def _within(citation: Citation, length: int) -> Citation:
    end = length if citation.end is None else max(0, min(citation.end, length))
    return replace(citation, start=max(0, min(citation.start or 0, end)), end=end)
