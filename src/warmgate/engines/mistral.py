"""Text from mistralrs. Every call here blocks.

The engine's request has fields that run code, shells and searches, so it is built from named fields.
"""

import json
import threading
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import mistralrs

from warmgate.core.errors import ApiError
from warmgate.engines.chat_reply import Finish, Piece, Text
from warmgate.engines.chat_request import ChatRequest
from warmgate.engines.sampling import sampling_for
from warmgate.engines.source import vocabulary_size
from warmgate.engines.stops import StopFilter

# Far above any real text. Tokenizing megabytes only to refuse them would hold up every other caller.
MOST_CHARACTERS_PER_TOKEN = 32
# Given free rein between JSON tokens, a small model can fill its whole allowance with blank lines.
JSON_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Engine:
    def __init__(self, folder: Path) -> None:
        which: Any = mistralrs.Which.Plain(model_id=str(folder))
        self._runner = mistralrs.Runner(which=which, token_source="none")
        # The runner raises if two threads call it at once. Its streams are independent.
        self._runner_lock = threading.Lock()
        self._context_length = self._runner.max_sequence_length() or 0
        self._vocabulary_size = vocabulary_size(folder)

    def pieces(self, request: ChatRequest) -> Generator[Piece]:
        """The answer as it is written. Closing the generator stops the engine."""
        characters = sum(len(message["content"]) for message in request.messages)
        if characters > self._context_length * MOST_CHARACTERS_PER_TOKEN:
            raise self._too_long()
        try:
            # One at a time, because the engine ends a stream of several choices with the first to finish.
            for choice in range(request.n):
                yield from self._choice(request, choice)
        except ValueError as error:
            raise self._explain(str(error)) from error

    def _choice(self, request: ChatRequest, choice: int) -> Iterator[Piece]:
        # The engine misses a stop sequence that is one token when it comes as part of another token.
        stops = StopFilter(request.stop)
        written = []
        for chunk in self._send(request, choice):
            text, reason = _content(chunk), chunk.choices[0].finish_reason
            written.append(text)
            if passed := stops.feed(text, last=reason is not None):
                yield Text(choice, passed)
            if reason is not None and chunk.usage:
                reason = "stop" if stops.stopped else _finish_reason(reason)
                yield Finish(choice, reason, chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
                return
            if stops.stopped:
                break
        yield Finish(choice, "stop", self._count_prompt(request), self._count("".join(written)))

    def _send(self, request: ChatRequest, choice: int) -> Iterator[mistralrs.ChatCompletionChunkResponse]:
        sampling = sampling_for(request, choice, self._vocabulary_size)
        grammar = None if request.schema is None else json.dumps(request.schema | {"x-guidance": JSON_LAYOUT})
        engine_request = mistralrs.ChatCompletionRequest(
            model="default",
            messages=request.messages,
            stream=True,
            max_tokens=request.max_tokens,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            logit_bias=sampling.logit_bias or None,
            presence_penalty=request.presence_penalty or None,
            frequency_penalty=request.frequency_penalty or None,
            stop_seqs=request.stop or None,
            grammar=grammar,
            grammar_type="json_schema" if grammar else None,
            enable_thinking=False,
        )
        with self._runner_lock:
            stream = self._runner.send_chat_completion_request(engine_request)
        return cast(Iterator[mistralrs.ChatCompletionChunkResponse], stream)

    def _count_prompt(self, request: ChatRequest) -> int:
        """The engine reports usage only for answers that it ends itself, so ask for the shortest."""
        chunks = self._send(replace(request, max_tokens=1, seed=None), 0)
        return sum(chunk.usage.prompt_tokens for chunk in chunks if chunk.usage)

    def _count(self, text: str) -> int:
        with self._runner_lock:
            return len(self._runner.tokenize_text(text, False, None))

    def _explain(self, complaint: str) -> ApiError:
        """The engine raises ValueError for everything, so only the words tell whose fault it is."""
        if complaint.startswith("Prompt sequence length"):
            return self._too_long()
        if complaint.startswith("Invalid grammar"):
            message = f"`response_format` has a schema that the local model cannot enforce. {complaint}"
            return ApiError(400, "invalid_value", message, param="response_format")
        if "chat_template" in complaint:
            message = f"The model's chat template refused `messages`: {complaint}"
            return ApiError(400, "invalid_value", message, param="messages")
        return ApiError(500, "local_model_failed", f"The local model failed: {complaint}")

    def _too_long(self) -> ApiError:
        message = f"`messages` is longer than this model's context of {self._context_length} tokens."
        return ApiError(400, "context_length_exceeded", message, param="messages")


def _content(chunk: mistralrs.ChatCompletionChunkResponse) -> str:
    text = chunk.choices[0].delta.content or ""
    # The token limit can fall inside a character.
    return text.rstrip("\ufffd") if chunk.choices[0].finish_reason == "length" else text


def _finish_reason(reason: str) -> str:
    if reason not in ("stop", "length"):
        raise ApiError(500, "local_model_failed", f"The local model ended its answer with {reason!r}.")
    return reason
