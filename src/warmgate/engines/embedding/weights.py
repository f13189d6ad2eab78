"""Reading a safetensors file a part at a time, so that converting it takes little memory."""

import math
import os
from types import MappingProxyType
from typing import Annotated, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from warmgate.core.errors import SetupError

Floats = NDArray[np.float32]

LONGEST_HEADER = 16 * 2**20
# NumPy has no bfloat16, which is the upper half of a float32.
_STORED_AS = MappingProxyType({"F32": "<f4", "F16": "<f2", "BF16": "<u2"})
_Size = Annotated[int, msgspec.Meta(ge=0)]


class _Entry(msgspec.Struct):
    dtype: str
    shape: tuple[_Size, ...]
    data_offsets: tuple[_Size, _Size]


class Weights:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        length = int.from_bytes(file.read(8), "little")
        try:
            header = msgspec.json.decode(file.read(min(length, LONGEST_HEADER)), type=dict[str, object])
            header.pop("__metadata__", None)
            entries = msgspec.convert(header, dict[str, _Entry])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise SetupError(f"{file.name} is not a safetensors file: {error}") from error
        self._start = 8 + length
        self._room = os.fstat(file.fileno()).st_size - self._start
        # A model that was saved with a head has its encoder under the family's name.
        self._entries = {
            name.removeprefix("bert.").removeprefix("roberta."): entry for name, entry in entries.items()
        }

    def read(self, name: str, shape: tuple[int, ...], rows: slice = slice(None)) -> Floats:
        entry = self._entry(name, shape)
        stored = np.dtype(_STORED_AS[entry.dtype])
        first, end, _ = rows.indices(shape[0])
        row_bytes = math.prod(shape[1:]) * stored.itemsize
        self._file.seek(self._start + entry.data_offsets[0] + first * row_bytes)
        raw = np.frombuffer(self._file.read((end - first) * row_bytes), stored).reshape(-1, *shape[1:])
        values = (raw.astype(np.uint32) << 16).view(np.float32) if entry.dtype == "BF16" else raw
        if not np.isfinite(values).all():
            raise self._fault(name, "holds values that are not finite")
        return values.astype(np.float32, copy=False)

    def _entry(self, name: str, shape: tuple[int, ...]) -> _Entry:
        if (entry := self._entries.get(name)) is None:
            raise self._fault(name, "is missing")
        if entry.dtype not in _STORED_AS:
            raise self._fault(name, f"is {entry.dtype}, and only {', '.join(_STORED_AS)} are supported")
        if entry.shape != shape:
            raise self._fault(name, f"has the shape {entry.shape}, but config.json calls for {shape}")
        start, end = entry.data_offsets
        if end > self._room or end - start != math.prod(shape) * np.dtype(_STORED_AS[entry.dtype]).itemsize:
            raise self._fault(name, "is cut short")
        return entry

    def _fault(self, name: str, problem: str) -> SetupError:
        return SetupError(f"{name} in {self._file.name} {problem}.")
