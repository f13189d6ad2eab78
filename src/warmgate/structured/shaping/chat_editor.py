"""Shapes a Chat stream.

Our fields stand at the top level of a chunk, since the SDKs add up whatever is in a delta. So each
regrouped chunk has one choice. Only text is held: all else in an event goes on at once, and an event with
nothing else is dropped.
"""

from warmgate.dialects.translation.requests.estimate import text_tokens
from warmgate.structured.shaping.blocks import Blocks
from warmgate.structured.shaping.chunker import Chunker
from warmgate.structured.shaping.contents import (
    Json,
    choice_index,
    content_text,
    is_text_part,
    object_at,
    objects_at,
    read_chat_message,
    text_at,
)
from warmgate.structured.shaping.editor import Edit, Editor
from warmgate.structured.shaping.options import Options, Stamp

MOST_CHOICES = 128  # any more pass as they are
_IDENTITY = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
_MOST_IDENTITY = 256  # characters in a value that every chunk of ours repeats
_PADDING = ("obfuscation", "p")  # hides the length of a token, at OpenAI and Mistral
_AFTER_TEXT = ("tool_calls", "function_call", "refusal")
_NOTHING: tuple[object, ...] = (None, "", [], {})


class _Choice:
    def __init__(self, index: int, options: Options, stamp: Stamp) -> None:
        self.index = index
        self.chunker = Chunker(options.max_chunk_size) if options.max_chunk_size else None
        self.blocks = Blocks(stamp, index) if options.blocks else None
        self.role = ""
        self.count = 0
        self.has_ended = False


class ChatEditor(Editor):
    def __init__(self, options: Options, stamp: Stamp) -> None:
        self._options = options
        self._stamp = stamp
        self._choices: dict[int, _Choice] = {}
        self._identity: Json = {}
        self._last_frame: Json = {}  # what the last event passed on had besides its choices

    def edit(self, event: Json, now: float) -> Edit:
        choices = objects_at(event, "choices")
        if event.get("error") or event.get("object") == "error":
            return Edit(before=self.close())
        if not choices:
            return Edit()
        self._identity |= {name: event[name] for name in _IDENTITY if _is_short(event.get(name))}
        if "object" in self._identity:
            self._identity["object"] = "chat.completion.chunk"  # Perplexity's last has another name
        if self._options.max_chunk_size:
            return self._regroup(event, choices, now)
        edit = Edit()
        for choice in choices:
            if state := self._open(choice):
                (edit.before if _ends(choice) else edit.after).extend(self._read_blocks(state, choice))
                state.has_ended = _ends(choice)
        return edit

    def close(self) -> list[Json]:
        events = []
        for state in self._choices.values():
            if not state.has_ended:
                state.has_ended = True
                *texts, last = (state.chunker.drain() if state.chunker else []) or [""]
                events += self._said(state, texts)
                if state.blocks:
                    state.blocks.end()
                events += self._completed_blocks(state)
                if state.chunker:
                    events.append(self._ours(state, {"content": last}, is_final=True))
        return events

    def drain(self) -> list[Json]:
        return [event for state, chunker in self._chunkers() for event in self._said(state, chunker.drain())]

    def release(self, until: float) -> list[Json]:
        ready = [(state, chunker) for state, chunker in self._chunkers() if not chunker.must_wait]
        return [event for state, chunker in ready for event in self._said(state, chunker.release(until))]

    @property
    def held_since(self) -> float | None:
        times = (chunker.held_since for _, chunker in self._chunkers() if not chunker.must_wait)
        return min((time for time in times if time is not None), default=None)

    @property
    def is_holding(self) -> bool:
        return any(chunker.held_since is not None for _, chunker in self._chunkers())

    def _chunkers(self) -> list[tuple[_Choice, Chunker]]:
        return [(state, state.chunker) for state in self._choices.values() if state.chunker]

    def _open(self, choice: Json) -> _Choice | None:
        index = choice_index(choice)
        if index not in self._choices and len(self._choices) < MOST_CHOICES:
            self._choices[index] = _Choice(index, self._options, self._stamp)
        state = self._choices.get(index)
        return state if state and not state.has_ended else None

    def _regroup(self, event: Json, choices: list[Json], now: float) -> Edit:
        if not any(map(self._open, choices)):
            return Edit()
        events = []
        for position, choice in enumerate(choices, 1):
            # Usage and the like must be counted once.
            frame = _without(event, "choices") if position == len(choices) else self._identity
            if (state := self._open(choice)) and state.chunker:
                texts = state.chunker.feed(content_text(object_at(choice, "delta")), now)
                if _ends(choice) or any(map(object_at(choice, "delta").get, _AFTER_TEXT)):
                    events += self._text_first(state, frame, choice, texts + state.chunker.drain())
                else:
                    events += self._text_last(state, frame, choice, texts)
            else:
                events.append({**frame, "choices": [choice]})
        return Edit(instead=events)

    def _text_last(self, state: _Choice, frame: Json, choice: Json, texts: list[str]) -> list[Json]:
        delta, news = _without_text(object_at(choice, "delta")), _without(frame, *_PADDING)
        events = []
        if (
            not state.count
            or self._says_more(state, delta)
            or _has_any(_without(choice, "index", "delta"))
            or (news != self._last_frame and frame is not self._identity)
        ):
            self._last_frame = news
            events.append(self._numbered(state, frame, {**choice, "delta": delta}))
        return events + self._said(state, texts) + self._read_blocks(state, choice)

    def _text_first(self, state: _Choice, frame: Json, choice: Json, texts: list[str]) -> list[Json]:
        delta = _without_text(object_at(choice, "delta"))
        events = []
        if texts:
            if self._says_more(state, lead := _without(delta, *_AFTER_TEXT)):
                events.append(self._ours(state, lead))
                delta = _without(delta, *lead)
            delta["content"] = texts.pop()
        events += self._said(state, texts) + self._read_blocks(state, choice)
        state.has_ended = _ends(choice)
        return [*events, self._numbered(state, frame, {**choice, "delta": delta}, state.has_ended)]

    def _says_more(self, state: _Choice, delta: Json) -> bool:
        return _has_any(_without(delta, "role") if delta.get("role") == state.role else delta)

    def _read_blocks(self, state: _Choice, choice: Json) -> list[Json]:
        if state.blocks:
            read_chat_message(object_at(choice, "delta"), state.blocks)
            if _ends(choice):
                state.blocks.end()
        return self._completed_blocks(state)

    def _completed_blocks(self, state: _Choice) -> list[Json]:
        blocks = state.blocks.take() if state.blocks else []
        return [{**self._ours(state, {}), "blocks": blocks}] if blocks else []

    def _said(self, state: _Choice, texts: list[str]) -> list[Json]:
        return [self._ours(state, {"content": text}) for text in texts]

    def _ours(self, state: _Choice, delta: Json, is_final: bool = False) -> Json:
        choice = {"index": state.index, "delta": delta, "finish_reason": None}
        return self._numbered(state, self._identity, choice, is_final)

    def _numbered(self, state: _Choice, frame: Json, choice: Json, is_final: bool = False) -> Json:
        event = {**frame, "choices": [choice]}
        if state.chunker:
            text = text_at(choice["delta"], "content")
            event["stream_id"] = self._stamp.stream_id
            event["chunk_id"] = state.count
            event["token_estimate"] = max(round(text_tokens(text.encode())), 1) if text else 0
            event["is_final"] = is_final
            state.count += 1
            state.role = text_at(choice["delta"], "role") or state.role
        return event


def _ends(choice: Json) -> bool:
    return bool(choice.get("finish_reason") or choice.get("error"))


def _is_short(value: object) -> bool:
    return isinstance(value, str | int | float) and len(str(value)) <= _MOST_IDENTITY


def _has_any(fields: Json) -> bool:
    return any(value not in _NOTHING for value in fields.values())


def _without(fields: Json, *names: str) -> Json:
    rest = dict(fields)
    for name in names:
        rest.pop(name, None)
    return rest


def _without_text(delta: Json) -> Json:
    if not content_text(delta):
        return dict(delta)
    return {
        **delta,
        "content": [part for part in objects_at(delta, "content") if not is_text_part(part)] or "",
    }
