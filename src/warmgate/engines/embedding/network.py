"""An ONNX encoder in onnxruntime: token ids in, a state for each token out."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmgate.core.errors import SetupError
from warmgate.engines.embedding import protobuf
from warmgate.engines.embedding.weights import Floats

_KNOWN_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_FATAL_ONLY = 4


class Network:
    def __init__(self, graph: Path, probe: list[int]) -> None:
        """`probe` is run once, which shows that the graph is an encoder and warms it up."""
        try:
            self._session = open_session(graph)
            self._inputs = [port.name for port in self._session.get_inputs() if port.name in _KNOWN_INPUTS]
            self._output = self._session.get_outputs()[0].name
            shape = self.run(np.array([probe], np.int64)).shape
        except Exception as error:
            # The runtime's errors share no base.
            raise SetupError(f"Cannot run {graph}: {error}") from error
        if shape[:-1] != (1, len(probe)):
            raise SetupError(f"The first output of {graph} is not a state for each token.")
        self.width: int = shape[-1]

    def run(self, ids: NDArray[np.int64]) -> Floats:
        positions = np.tile(np.arange(ids.shape[1], dtype=np.int64), (len(ids), 1))
        known = dict(zip(_KNOWN_INPUTS, (ids, np.ones_like(ids), np.zeros_like(ids), positions), strict=True))
        (states,) = self._session.run([self._output], {name: known[name] for name in self._inputs})
        return np.asarray(states, np.float32)


def sums_signed_bytes_exactly() -> bool:
    """Signed weights are faster, but x86 processors without VNNI clip their sums to 16 bits."""
    size = 64
    left, right = np.full((size, size), 255, np.uint8), np.full((size, size), 127, np.int8)
    graph = protobuf.model(
        nodes=[protobuf.node("MatMulInteger", "", ["left", "right"], "sums", {})],
        tensors=[],
        inputs=[
            protobuf.port("left", protobuf.UINT8, left.shape),
            protobuf.port("right", protobuf.INT8, right.shape),
        ],
        outputs=[protobuf.port("sums", protobuf.INT32, left.shape)],
    )
    (sums,) = open_session(graph).run(None, {"left": left, "right": right})
    return bool((sums == 255 * 127 * size).all())


def open_session(graph: Path | bytes) -> Any:
    # The runtime reports to its maker unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    # One thread means no pool that spins, and leaves the other cores to the gateway.
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # The fused operator is several times slower than its parts.
    unfused = ["SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=unfused)
