"""A BERT encoder as an ONNX graph with 8-bit weights.

Each token's activations get a scale of their own. The runtime's dynamic quantization has one scale
for a whole batch, which makes a text's vector depend on its neighbours.
The graph has no mask: the texts of a batch have the same length.
"""

from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmgate.engines.embedding import protobuf
from warmgate.engines.embedding.folder import Architecture
from warmgate.engines.embedding.protobuf import FLOAT, INT8, INT64, RUNTIME_DOMAIN, UINT8
from warmgate.engines.embedding.weights import Floats, Weights

GRAPH_FILE = "model.onnx"
DATA_FILE = "weights.bin"

_ZERO = np.uint8(128)
_TINY = np.float32(1e-20)
_ROWS_AT_ONCE = 8192
# The runtime maps the data file, so the rows of words that never come are never loaded.
_ALIGNMENT = 4096
_KINDS = MappingProxyType({"float32": FLOAT, "uint8": UINT8, "int8": INT8, "int64": INT64})


class _Quantized(NamedTuple):
    steps: str
    scales: str


def write_graph(
    architecture: Architecture, weights: Weights, folder: Path, *, signed: bool, scoring: bool = False
) -> None:
    """Signed and unsigned weights stand for the same numbers. `scoring` makes a cross-encoder."""
    with open(folder / DATA_FILE, "wb") as data:
        (folder / GRAPH_FILE).write_bytes(_Graph(architecture, weights, data, signed).build(scoring))


class _Graph:
    def __init__(self, architecture: Architecture, weights: Weights, data: BinaryIO, signed: bool) -> None:
        self._architecture = architecture
        self._width = architecture.hidden_size
        self._weights = weights
        self._data = data
        self._signed = signed
        self._nodes: list[bytes] = []
        self._tensors: list[bytes] = []
        self._step = self._store(np.array(1 / 127, np.float32))
        self._zero = self._store(np.array(_ZERO))
        self._tiny = self._store(np.array(_TINY))

    def build(self, scoring: bool) -> bytes:
        states = self._add_and_norm("embeddings", self._words(), self._positions(scoring))
        for index in range(self._architecture.num_hidden_layers):
            states = self._layer(f"encoder.layer.{index}", states)
        names = ["input_ids", "position_ids"]
        output = protobuf.port(states, FLOAT, ["texts", "tokens", self._width])
        if scoring:
            names.append("token_type_ids")
            output = protobuf.port(self._score(states), FLOAT, ["texts", 1])
        inputs = [protobuf.port(name, INT64, ["texts", "tokens"]) for name in names]
        return protobuf.model(self._nodes, self._tensors, inputs, [output])

    def _words(self) -> str:
        shape = (self._architecture.vocab_size, self._width)
        start, scales = self._align(), []
        for first in range(0, shape[0], _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            steps, scale = _quantize(self._weights.read("embeddings.word_embeddings.weight", shape, rows))
            self._data.write(steps.tobytes())
            scales.append(scale)
        table = self._declare(INT8, shape, start)
        found = self._node("Cast", [self._node("Gather", [table, "input_ids"])], to=FLOAT)
        found_scales = self._node("Gather", [self._store(np.concatenate(scales)), "input_ids"])
        return self._node("Mul", [found, found_scales])

    def _positions(self, has_pairs: bool) -> str:
        sizes, read = self._architecture, self._weights.read
        places = read("embeddings.position_embeddings.weight", (sizes.max_position_embeddings, self._width))
        types = read("embeddings.token_type_embeddings.weight", (sizes.type_vocab_size, self._width))
        found = self._node("Gather", [self._store(places[sizes.first_position :] + types[0]), "position_ids"])
        if not has_pairs or len(types) == 1:
            return found
        return self._node(
            "Add", [found, self._node("Gather", [self._store(types - types[0]), "token_type_ids"])]
        )

    def _score(self, states: str) -> str:
        is_bert = self._architecture.model_type == "bert"
        inner, outer = (
            ("pooler.dense", "classifier") if is_bert else ("classifier.dense", "classifier.out_proj")
        )
        first = self._node("Gather", [states, self._store(np.array(0, np.int64))], axis=1)
        return self._exact_linear(
            outer, self._node("Tanh", [self._exact_linear(inner, first, self._width)]), 1
        )

    def _exact_linear(self, name: str, states: str, outputs: int) -> str:
        matrix = self._store(self._weights.read(f"{name}.weight", (outputs, self._width)))
        return self._node("Gemm", [states, matrix, self._vector(f"{name}.bias", outputs)], transB=1)

    def _layer(self, name: str, states: str) -> str:
        width, inner = self._width, self._architecture.intermediate_size
        shared = self._quantize_tokens(states)
        parts = [
            self._linear(f"{name}.attention.self.{part}", shared, width, width)
            for part in ("query", "key", "value")
        ]
        heads = self._architecture.num_attention_heads
        attended = self._node("MultiHeadAttention", parts, RUNTIME_DOMAIN, num_heads=heads)
        attended = self._linear(
            f"{name}.attention.output.dense", self._quantize_tokens(attended), width, width
        )
        states = self._add_and_norm(f"{name}.attention.output", attended, states)
        widened = self._linear(f"{name}.intermediate.dense", self._quantize_tokens(states), width, inner)
        widened = self._node("Gelu", [widened], RUNTIME_DOMAIN)
        narrowed = self._linear(f"{name}.output.dense", self._quantize_tokens(widened), inner, width)
        return self._add_and_norm(f"{name}.output", narrowed, states)

    def _quantize_tokens(self, states: str) -> _Quantized:
        largest = self._node("ReduceMax", [self._node("Abs", [states])], axes=[2])
        fractions = self._node("Div", [states, self._node("Max", [largest, self._tiny])])
        return _Quantized(self._node("QuantizeLinear", [fractions, self._step, self._zero]), largest)

    def _linear(self, name: str, states: _Quantized, inputs: int, outputs: int) -> str:
        steps, scales = _quantize(self._weights.read(f"{name}.weight", (outputs, inputs)))
        matrix = self._store(steps.T if self._signed else steps.T.view(np.uint8) ^ _ZERO)
        operands = [states.steps, matrix, self._step, self._store(scales.ravel()), self._zero]
        if not self._signed:
            operands.append(self._store(np.full(outputs, _ZERO)))
        product = self._node("MatMulIntegerToFloat", operands, RUNTIME_DOMAIN)
        product = self._node("Mul", [product, states.scales])
        return self._node("Add", [product, self._vector(f"{name}.bias", outputs)])

    def _add_and_norm(self, name: str, first: str, second: str) -> str:
        gain, bias = (self._vector(f"{name}.LayerNorm.{part}", self._width) for part in ("weight", "bias"))
        total = self._node("Add", [first, second])
        return self._node(
            "LayerNormalization", [total, gain, bias], epsilon=self._architecture.layer_norm_eps
        )

    def _vector(self, name: str, size: int) -> str:
        return self._store(self._weights.read(name, (size,)))

    def _node(
        self, operator: str, inputs: list[str], domain: str = "", /, **attributes: protobuf.Attribute
    ) -> str:
        output = f"value{len(self._nodes)}"
        self._nodes.append(protobuf.node(operator, domain, inputs, output, attributes))
        return output

    def _store(self, values: NDArray[Any]) -> str:
        start = self._align()
        self._data.write(values.tobytes())
        return self._declare(_KINDS[values.dtype.name], values.shape, start)

    def _align(self) -> int:
        self._data.write(bytes(-self._data.tell() % _ALIGNMENT))
        return self._data.tell()

    def _declare(self, kind: int, shape: tuple[int, ...], start: int) -> str:
        name, length = f"tensor{len(self._tensors)}", self._data.tell() - start
        self._tensors.append(protobuf.tensor_in_file(name, kind, shape, DATA_FILE, start, length))
        return name


def _quantize(values: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Whole steps, and the size of a step for each run along the last axis."""
    largest = np.abs(values).max(axis=-1, keepdims=True)
    scales = np.maximum(largest / np.float32(127), _TINY)
    return np.rint(values / scales).astype(np.int8), scales
