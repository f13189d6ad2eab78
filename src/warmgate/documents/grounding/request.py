"""A request that needs documents, taken apart and put together again with their text."""

from collections.abc import Iterator, Mapping

from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.conversation import Conversation
from warmgate.dialects.translation.requests.raw_objects import (
    Members,
    all_elements,
    elements,
    encoded,
    members,
    text,
)
from warmgate.documents.grounding.attachments import FILE_TYPES, Attachment, attachments_in, parts_field
from warmgate.documents.grounding.file_search import OWN_CALL, RESULTS, take_file_search
from warmgate.documents.grounding.quoting import tokens_in

MAX_ATTACHMENTS = 100
_USUAL_ANSWER_TOKENS = 1024
_TOKENS_PER_TURN = 8
_LIMIT_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
_PROMPT_FIELDS = ("system", "instructions", "tools", "response_format", "text", "output_config")
_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_TYPES = (*FILE_TYPES, "image", "image_url", "input_image", "input_audio")


class Request:
    def __init__(self, api: Api, envelope: Envelope, reads_inline: bool) -> None:
        """Raises ApiError."""
        self._api, self._name = api, "input" if api == "responses" else "messages"
        self._fields = fields = dict(envelope.fields)
        self.tools = fields.get("tools")
        self.wants_results = RESULTS in map(text, elements(fields.get("include")))
        self.search = take_file_search(fields)
        history = fields.get(self._name)
        given = [members(turn) for turn in all_elements(history, self._name)]
        if text(history) is not None and history is not None:
            given = [{"role": encoded("user"), "content": history}]
        self._turns = _without_traces(given)
        self.has_traces = self._turns != given  # of an earlier turn's search, which no upstream would know
        self.attachments = list(attachments_in(self._turns, reads_inline))
        if len(self.attachments) > MAX_ATTACHMENTS:
            raise ApiError(
                400, "too_many_files", f"A request may hold {MAX_ATTACHMENTS} files.", param=self._name
            )
        self.query = Conversation(envelope, None).last_user_text
        asked = [
            at for at, turn in enumerate(self._turns) if text(turn.get("role")) == "user" and _words(turn)
        ]
        self.earlier_query = _words(self._turns[asked[-2]]) if len(asked) > 1 else ""
        self._last_asked = max([*asked, *(each.turn for each in self.attachments)], default=None)
        self._answer_tokens = next(filter(None, (envelope.read(name, int) for name in _LIMIT_FIELDS)), None)

    def room_in(self, context_tokens: int) -> int:
        """What is left for documents. A generous limit on the answer is seldom used, so it is capped."""
        answer = min(self._answer_tokens or _USUAL_ANSWER_TOKENS, context_tokens // 4)
        pieces = [self._fields[name] for name in _PROMPT_FIELDS if name in self._fields]
        pieces += [piece for turn in self._turns for piece in _without_media(turn, is_turn=True)]
        used = sum(tokens_in(text(raw) or bytes(raw).decode()) for raw in pieces)
        return context_tokens - answer - used - _TOKENS_PER_TURN * len(self._turns)

    def rewritten(self, in_place: Mapping[Attachment, str], before_question: str) -> Envelope:
        turns = [dict(turn) for turn in self._turns]
        for at in {each.turn for each in in_place}:
            texts = {each.path: quoted for each, quoted in in_place.items() if each.turn == at}
            turns[at] = self._with_texts(turns[at], texts)
        if before_question and self._last_asked is not None:
            turn = turns[self._last_asked]
            turn[parts_field(turn)] = self._opened_with(before_question, turn[parts_field(turn)])
        return Envelope(bytes(encoded(self._fields | {self._name: encoded(turns)})))

    def _with_texts(self, holder: Members, texts: Mapping[tuple[int, ...], str]) -> Members:
        parts = elements(holder[parts_field(holder)])
        for place in {path[0] for path in texts}:
            part = members(parts[place])
            if (place,) in texts:
                kept = {name: raw for name, raw in part.items() if name == "cache_control"}
                parts[place] = self._text_part(texts[place,], kept)
            else:
                inner = {path[1:]: quoted for path, quoted in texts.items() if path[0] == place}
                parts[place] = encoded(self._with_texts(part, inner))
        return holder | {parts_field(holder): encoded(parts)}

    def _opened_with(self, opening: str, content: Raw) -> Raw:
        if (question := text(content)) is not None:
            return encoded(f"{opening}\n\n{question}")
        parts = elements(content)
        # Anthropic wants the results of tools first.
        at = next(
            (at for at, part in enumerate(parts) if text(members(part).get("type")) != "tool_result"),
            len(parts),
        )
        return encoded([*parts[:at], self._text_part(f"{opening}\n\n", {}), *parts[at:]])

    def _text_part(self, words: str, kept: Members) -> Raw:
        return encoded({"type": "input_text" if self._api == "responses" else "text", "text": words, **kept})


def input_without_traces(items: bytes) -> bytes:
    """A Responses `input` without the quotations that its caller sent back."""
    given = [members(item) for item in elements(Raw(items))]
    return bytes(encoded(_without_traces(given))) if given else items


def _without_traces(turns: list[Members]) -> list[Members]:
    return [_without_own_citations(turn) for turn in turns if not _is_own_call(turn)]


def _without_media(holder: Members, is_turn: bool) -> Iterator[Raw]:
    parts = elements(holder.get(field := parts_field(holder)))
    yield from (raw for name, raw in holder.items() if name != field or not parts)
    for part in parts:
        kind = text(members(part).get("type"))
        if kind == "tool_result" and is_turn:
            yield from _without_media(members(part), is_turn=False)
        elif kind not in _MEDIA_TYPES:
            yield part


def _words(turn: Members) -> str:
    parts = map(members, elements(turn.get("content")))
    texts = (text(part.get("text")) or "" for part in parts if text(part.get("type")) in _TEXT_TYPES)
    return (text(turn.get("content")) or "\n".join(texts)).strip()


def _is_own_call(item: Members) -> bool:
    return (text(item.get("id")) or "").startswith(OWN_CALL)


def _without_own_citations(holder: Members) -> Members:
    """Of a turn, or of a part of one."""
    changed = dict(holder)
    for name in ("annotations", "citations"):
        given = elements(holder.get(name))
        if (kept := [each for each in given if "passage" not in members(each)]) != given:
            changed[name] = encoded(kept)
            if not kept and ("role" in holder or name == "citations"):
                del changed[name]
    if text(holder.get("role")) == "assistant":
        parts = [members(part) for part in elements(holder.get("content"))]
        if (cleaned := list(map(_without_own_citations, parts))) != parts:
            changed["content"] = encoded(cleaned)
    return changed
