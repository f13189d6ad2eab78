"""Which call a piece of a Chat stream belongs to.

Providers leave out the index, give every call index 0, leave the id empty, or repeat it and the name in each
piece, or split the name, so a call begins only with its arguments or with whatever follows it.

Nothing says that a call is over, except that its arguments are whole when something else begins.
"""

from typing import Any

import msgspec

from warmgate.dialects.translation.replies.answer import Answer
from warmgate.dialects.translation.replies.arguments import is_json_object
from warmgate.dialects.translation.replies.chat_shapes import Call, Function
from warmgate.dialects.translation.replies.reader import unreadable
from warmgate.dialects.translation.replies.sequence import ENTRY_BYTES, PIECE_BYTES, Part

_LONGEST_JOINED_NAME = 1024


class _Known:
    __slots__ = ("early_arguments", "id", "is_custom", "name", "part", "shown_id")

    def __init__(self) -> None:
        self.id = self.shown_id = self.name = ""
        self.is_custom = False
        self.part: Part | None = None
        self.early_arguments: list[str] = []  # those that came before the name


class ChatCalls:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._by_index: dict[int | None, _Known] = {}
        self._by_id: dict[str, _Known] = {}
        self._latest: Part | None = None
        self._waiting: _Known | None = None  # its name may go on
        self._nameless = 0

    def read(self, call: Call, is_whole: bool) -> None:
        function = call.function or call.custom or Function()
        known = None if is_whole else self._find(call, function)
        if known is None and not (call.function or call.custom or call.id):
            self._answer.flowing = None
            self.sign(call.extra_content)
            return
        known = self._by_index[call.index] = known or self._add()
        if call.id and not known.id:
            self._answer.sequence.charge(len(call.id))
            known.id, self._by_id[call.id] = call.id, known
        arguments = function.arguments if function.arguments is not None else function.input or ""
        text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments).decode()
        if function.name and function.name != known.name:
            self._name(known, function.name, call.function is None)
        if known is self._waiting and (text or is_whole or call.extra_content):
            self._begin_waiting(call.extra_content)
        else:
            self.sign(call.extra_content, known.shown_id or known.id)
        self._add_arguments(known, text)

    def sign(self, extra_content: Any, call_id: str | None = None) -> None:
        """Gemini wants a thought signature back with the call that had it."""
        if holds_signature(extra_content):
            self._begin_waiting()
            self._answer.sequence.charge(len(msgspec.json.encode(extra_content)))
            self._answer.sign({"extra_content": extra_content} | ({"call_id": call_id} if call_id else {}))

    def move_on(self) -> None:
        """Something else begins, which need not wait for the latest call if that is whole."""
        self._begin_waiting()
        latest, self._latest = self._latest, None
        if latest and _is_whole(latest):
            self._answer.close(latest)

    def end(self) -> None:
        self._begin_waiting()
        if self._nameless:
            raise unreadable("a tool call has no name")

    def _find(self, call: Call, function: Function) -> _Known | None:
        if call.index is None and call.id:
            return self._by_id.get(call.id) or (None if function.name else self._by_index.get(None))
        known = self._by_index.get(call.index)
        if known and known.name and function.name:
            is_another = call.index is None or (call.id and call.id != known.id)
            return self._by_id.get(call.id or "") if is_another else known
        return known

    def _add(self) -> _Known:
        self._answer.sequence.charge(ENTRY_BYTES)
        self._nameless += 1
        known = self._by_index[None] = _Known()
        return known

    def _name(self, known: _Known, piece: str, is_custom: bool) -> None:
        if not known.name:
            self.move_on()
            self._nameless -= 1
            known.name, known.is_custom, self._waiting = piece, is_custom, known
        elif known is self._waiting and len(known.name) < _LONGEST_JOINED_NAME:
            known.name = piece if piece.startswith(known.name) else known.name + piece
        else:
            raise unreadable("a tool call's name went on after the call had begun")

    def _begin_waiting(self, extra_content: Any = None) -> None:
        answer, known, self._waiting = self._answer, self._waiting, None
        if known is not None:
            known.shown_id = answer.usable_id(known.id)
            self.sign(extra_content, known.shown_id)
            known.part = self._latest = answer.call(known.shown_id, known.name, known.is_custom)
            self._add_arguments(known, "".join(known.early_arguments))

    def _add_arguments(self, known: _Known, text: str) -> None:
        self._answer.flowing = None
        if not known.name:
            self._answer.sequence.charge(len(text) + PIECE_BYTES)
            known.early_arguments.append(text)
        elif known.part is not None and text:
            self._answer.arguments(known.part, text)


def _is_whole(part: Part) -> bool:
    return is_json_object(part.text) if part.sieve is None else part.sieve.has_ended


def holds_signature(extra_content: Any) -> bool:
    return isinstance(extra_content, dict) and any(
        isinstance(fields, dict) and fields.get("thought_signature") for fields in extra_content.values()
    )
