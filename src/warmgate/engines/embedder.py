"""Turns texts into vectors with a sentence-transformers model. It needs the `semantic` extra."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

from warmgate.core.errors import SetupError
from warmgate.engines.embedding.converted import converted_graph
from warmgate.engines.embedding.folder import SAFETENSORS, read_recipe
from warmgate.engines.embedding.network import Network, sums_signed_bytes_exactly
from warmgate.engines.embedding.weights import Floats
from warmgate.engines.limits import SLICE_TOKENS

Tokens = list[int]


class Encoder:
    """A text's vector is float32, has unit length, and does not depend on the other texts of a call."""

    def __init__(self, folder: Path) -> None:
        """Raises SetupError."""
        self._recipe = recipe = read_recipe(folder)
        self._tokenizer = load_tokenizer(folder / "tokenizer.json")
        self._is_converted = recipe.weights.name == SAFETENSORS
        self.max_tokens = recipe.max_tokens
        graph = recipe.weights
        if self._is_converted:
            graph = converted_graph(graph, signed=sums_signed_bytes_exactly())
        # The last id shows whether the tokenizer has tokens that the model lacks.
        self._network = Network(graph, probe=[0, self._tokenizer.get_vocab_size() - 1])
        self.dimensions = self._network.width

    def encode(self, texts: Sequence[str], *, truncate: bool = False) -> Floats:
        """A row for each text. One of more than `max_tokens` is a ValueError, unless `truncate` is set."""
        tokens = [self.tokenize(text, truncate=truncate) for text in texts]
        for index, ids in enumerate(tokens):
            if not 0 < len(ids) <= self.max_tokens:
                raise ValueError(f"Text {index} has {len(ids)} tokens, not 1 to {self.max_tokens}.")
        return self.embed(tokens)

    def tokenize(self, text: str, *, truncate: bool = False) -> Tokens:
        text = text.strip().lower() if self._recipe.lower_case else text.strip()
        truncation = Truncation(max_length=self.max_tokens) if truncate else None
        return self._tokenizer.encode(text, padding=None, truncation=truncation).ids

    def embed(self, tokens: Sequence[Tokens]) -> Floats:
        vectors = np.empty((len(tokens), self.dimensions), np.float32)
        for rows in self.batches(tokens):
            states = self._network.run(np.array([tokens[row] for row in rows], np.int64))
            vectors[rows] = states[:, 0] if self._recipe.pooling == "cls" else states.mean(axis=1)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def batches(self, tokens: Sequence[Tokens]) -> Iterator[list[int]]:
        """Only texts of one length run together. Padding would change how sums are rounded."""
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        for length, rows in by_length.items():
            # Another's graph may quantize a whole batch with one scale.
            size = max(SLICE_TOKENS // length, 1) if self._is_converted else 1
            yield from (rows[first : first + size] for first in range(0, len(rows), size))


def load_tokenizer(path: Path) -> CompiledTokenizer:
    try:
        return Tokenizer.from_file(path).compile()
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read {path}: {error}") from error
