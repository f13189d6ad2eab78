"""Lengths with no tokenizer: a token is four letters, or one Chinese, Japanese or Korean character."""

import numpy as np
from numpy.typing import NDArray

WIDTH_OF_TOKEN = 4


def _widths(text: str) -> NDArray[np.uint8]:
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    return np.where(codes >= 0x2E80, np.uint8(WIDTH_OF_TOKEN), np.uint8(1))


def estimated_tokens(text: str) -> int:
    width = len(text) if text.isascii() else int(_widths(text).sum())
    return -(-width // WIDTH_OF_TOKEN)


class Ruler:
    """Measures any slice of one text at once, in widths: quarters of a token."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._marks = np.zeros(len(text) + 1, np.int64)
        self._marks[1:] = _widths(text)
        np.cumsum(self._marks, out=self._marks)
        self._at = self._marks.data  # gives plain integers, several times faster than the array does

    def width(self, start: int, end: int) -> int:
        return self._at[end] - self._at[start]

    def after(self, start: int, width: int) -> int:
        """The furthest end of a slice that is no wider."""
        return int(self._marks.searchsorted(self._at[start] + width, "right")) - 1

    def before(self, end: int, width: int) -> int:
        return int(self._marks.searchsorted(self._at[end] - width))
