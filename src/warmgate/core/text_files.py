"""Text files as people save them."""

import codecs
from pathlib import Path

from warmgate.core.errors import SetupError
from warmgate.core.units import format_size

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text_file(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise ValueError(f"it is over {format_size(max_bytes)}")
        return decode_text(data)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise SetupError(f"Cannot read {path}: {error}") from None


def decode_text(data: bytes) -> str:
    """Read UTF-8, UTF-16, UTF-32 or GBK. Raises ValueError for anything else."""
    for encoding in _candidates(data):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise ValueError("it is not UTF-8, UTF-16 or GBK text; save it as UTF-8")


def _candidates(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    if 0 in data[:2]:
        return ("utf-16-be" if data[0] == 0 else "utf-16-le",)
    return ("utf-8", "gb18030")
