"""Scores a passage against a query. It needs the `semantic` extra."""

from pathlib import Path

import numpy as np
from tokenizers import Truncation

from warmgate.core.errors import SetupError
from warmgate.engines.embedder import load_tokenizer
from warmgate.engines.embedding.converted import converted_graph
from warmgate.engines.embedding.folder import SAFETENSORS, read_positions, weight_files
from warmgate.engines.embedding.network import open_session, sums_signed_bytes_exactly
from warmgate.engines.embedding.weights import Floats
from warmgate.engines.limits import CHARACTERS_A_TOKEN

MOST_TOKENS = 512


class CrossEncoder:
    def __init__(self, folder: Path) -> None:
        """Raises SetupError."""
        self._tokenizer = load_tokenizer(folder / "tokenizer.json")
        positions, graph = read_positions(folder), weight_files(folder)[0]
        self._max_tokens = min(positions.max_position_embeddings - positions.first_position, MOST_TOKENS)
        if graph.name == SAFETENSORS:
            graph = converted_graph(graph, signed=sums_signed_bytes_exactly(), scoring=True)
        try:
            self._session = open_session(graph)
            self._inputs = [port.name for port in self._session.get_inputs()]
            shape = self._run("a", "b").shape
        except Exception as error:
            # The runtime's errors share no base.
            raise SetupError(f"Cannot run {graph}: {error}") from error
        if shape not in ((1,), (1, 1)):
            raise SetupError(f"{folder} is not a cross-encoder: it does not give one score for a pair.")

    def score(self, query: str, passage: str) -> float:
        """Higher is better. If the two do not fit together, the longer loses its end."""
        longest = self._max_tokens * CHARACTERS_A_TOKEN
        return float(self._run(query[:longest], passage[:longest]).item())

    def _run(self, query: str, passage: str) -> Floats:
        pair = self._tokenizer.encode((query, passage), padding=None, truncation=Truncation(self._max_tokens))
        known = {
            "input_ids": pair.ids,
            "token_type_ids": pair.type_ids,
            "attention_mask": pair.attention_mask,
            "position_ids": range(len(pair.ids)),
        }
        given = {name: np.array([known[name]], np.int64) for name in self._inputs}
        return np.asarray(self._session.run(None, given)[0], np.float32)
