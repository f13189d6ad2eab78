"""Answers from mistralrs. Every call here blocks.

The engine's request has fields that run code, shells and searches, so it is built from named fields.
"""

import threading
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import mistralrs

from warmgate.core.errors import ApiError
from warmgate.engines.calls import MARKER, AnswerReader
from warmgate.engines.chat_reply import Finish, Piece
from warmgate.engines.chat_request import ChatRequest
from warmgate.engines.grammars import Grammars, grammars_for
from warmgate.engines.prompt import prompt_for
from warmgate.engines.sampling import Sampling, sampling_for
from warmgate.engines.schemas import unenforceable
from warmgate.engines.source import vocabulary_size

# Far above any real text. Tokenizing megabytes only to refuse them would hold up every other caller.
MOST_CHARACTERS_PER_TOKEN = 32
GREEDY = Sampling(0.0, 1.0, {})
# A finished grammar allows whichever of these tokens the model has, but the engine stops only at the end of
# a turn. Unless told to stop here too, it repeats the token until the limit.
ENDS_OF_TEXT = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<｜end▁of▁sentence｜>")


@dataclass(frozen=True)
class Run:
    """One generation."""

    messages: list[dict[str, str]]
    grammar: str | None = None
    max_tokens: int = 1
    sampling: Sampling = GREEDY


class Engine:
    def __init__(self, folder: Path) -> None:
        which: Any = mistralrs.Which.Plain(model_id=str(folder))
        self._runner = mistralrs.Runner(which=which, token_source="none")
        # The runner raises if two threads call it at once. Its streams are independent.
        self._runner_lock = threading.Lock()
        self._context_length = self._runner.max_sequence_length() or 0
        self._vocabulary_size = vocabulary_size(folder)
        self._ends_of_text = [text for text in ENDS_OF_TEXT if self._count(text) == 1]
        self._has_system_role = not self._complaint(Run([_said("system"), _said("user")]))

    def pieces(self, request: ChatRequest) -> Generator[Piece]:
        """The answer as it is written. Closing the generator stops the engine."""
        messages = prompt_for(request.messages, request.toolbox, system_role=self._has_system_role)
        characters = sum(len(message["content"]) for message in messages)
        if characters > self._context_length * MOST_CHARACTERS_PER_TOKEN:
            raise self._too_long()
        grammars = grammars_for(request, lambda grammar: self._complaint(Run([_said("user")], grammar)))
        try:
            # One at a time, because the engine ends a stream of several choices with the first to finish.
            for choice in range(request.n):
                sampling = sampling_for(request, choice, self._vocabulary_size)
                run = Run(messages, max_tokens=request.max_tokens, sampling=sampling)
                yield from self._choice(request, choice, run, grammars)
        except ValueError as error:
            raise self._explain(str(error), request) from error

    def _choice(self, request: ChatRequest, choice: int, run: Run, grammars: Grammars) -> Iterator[Piece]:
        grammar = self._grammar(request, run, grammars)
        may_call, must_call = (
            grammar != grammars.answer,
            grammar is not None and grammar == grammars.only_calls,
        )
        # The engine's own stops would cut a call, miss part of a token, and not say which one was met.
        reader = AnswerReader(choice, request.stop, may_call=may_call, must_call=must_call)
        run = replace(run, grammar=grammar)
        written = []
        for chunk in self._send(run):
            text, reason = _content(chunk), chunk.choices[0].finish_reason
            written.append(text)
            yield from reader.feed(text, last=reason is not None)
            if reason is not None and chunk.usage:
                tokens = chunk.usage.prompt_tokens, chunk.usage.completion_tokens
                yield Finish(choice, _finish_reason(reason, reader), *tokens, reader.stopped_by)
                return
            if reader.stopped_by:
                break
        tokens = self._count_prompt(run), self._count("".join(written))
        yield Finish(choice, "stop", *tokens, reader.stopped_by)

    def _grammar(self, request: ChatRequest, run: Run, grammars: Grammars) -> str | None:
        if request.toolbox is None:
            return grammars.answer
        if request.toolbox.required:
            return grammars.only_calls
        if grammars.answer is None:
            return grammars.text_then_calls
        # Offered only a call or JSON, a model that wants to write prose would call for ever.
        return grammars.only_calls if self._opens_with_a_call(run) else grammars.answer

    def _opens_with_a_call(self, run: Run) -> bool:
        opening = ""
        for chunk in self._send(replace(run, max_tokens=len(MARKER))):
            opening = (opening + _content(chunk)).lstrip()
            if not MARKER.startswith(opening):
                break
        return opening.startswith(MARKER)

    def _complaint(self, run: Run) -> str:
        """Why the engine cannot begin this run, or an empty string."""
        try:
            list(self._send(run))
        except ValueError as error:
            return str(error)
        return ""

    def _send(self, run: Run) -> Iterator[mistralrs.ChatCompletionChunkResponse]:
        engine_request = mistralrs.ChatCompletionRequest(
            model="default",
            messages=run.messages,
            stream=True,
            max_tokens=run.max_tokens,
            temperature=run.sampling.temperature,
            top_p=run.sampling.top_p,
            top_k=run.sampling.top_k,
            logit_bias=run.sampling.logit_bias or None,
            presence_penalty=run.sampling.presence_penalty or None,
            frequency_penalty=run.sampling.frequency_penalty or None,
            stop_seqs=(self._ends_of_text or None) if run.grammar else None,
            grammar=run.grammar,
            grammar_type="lark" if run.grammar else None,
            enable_thinking=False,
        )
        with self._runner_lock:
            stream = self._runner.send_chat_completion_request(engine_request)
        return cast(Iterator[mistralrs.ChatCompletionChunkResponse], stream)

    def _count_prompt(self, run: Run) -> int:
        """The engine reports usage only for answers that it ends itself, and would read the prompt again.

        So it is given only the template's frame, and the texts are counted apart.
        """
        frame = Run([_said(message["role"]) for message in run.messages])
        framing = sum(chunk.usage.prompt_tokens for chunk in self._send(frame) if chunk.usage)
        placeholders = sum(self._count(message["content"]) for message in frame.messages)
        return framing - placeholders + sum(self._count(message["content"]) for message in run.messages)

    def _count(self, text: str) -> int:
        with self._runner_lock:
            return len(self._runner.tokenize_text(text, False, None))

    def _explain(self, complaint: str, request: ChatRequest) -> ApiError:
        """The engine raises ValueError for everything, so only the words tell whose fault it is."""
        if complaint.startswith("Prompt sequence length"):
            return self._too_long()
        # Some schemas compile, and exhaust the parser only partway through an answer.
        blames_a_grammar = complaint.startswith("Invalid grammar") or "\n<state>" in complaint
        if blames_a_grammar and (request.toolbox or request.schema is not None):
            return unenforceable("tools" if request.toolbox else "response_format", complaint)
        if "chat_template" in complaint:
            message = f"The model's chat template refused `messages`: {complaint}"
            return ApiError(400, "invalid_value", message, param="messages")
        # Later lines can quote the answer of another caller in the same batch.
        first_line = complaint.partition("\n")[0]
        return ApiError(500, "local_model_failed", f"The local model failed: {first_line}")

    def _too_long(self) -> ApiError:
        message = f"`messages` is longer than this model's context of {self._context_length} tokens."
        return ApiError(400, "context_length_exceeded", message, param="messages")


def _said(role: str) -> dict[str, str]:
    return {"role": role, "content": "Hi"}


def _content(chunk: mistralrs.ChatCompletionChunkResponse) -> str:
    text = chunk.choices[0].delta.content or ""
    # The token limit can fall inside a character.
    return text.rstrip("\ufffd") if chunk.choices[0].finish_reason == "length" else text


def _finish_reason(reason: str, reader: AnswerReader) -> str:
    if reader.stopped_by:
        return "stop"
    if reason not in ("stop", "length"):
        raise ApiError(500, "local_model_failed", f"The local model ended its answer with {reason!r}.")
    return "tool_calls" if reader.calls and reason == "stop" else reason
