"""Text files as people save them."""

import codecs
import re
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
_SAMPLE_BYTES = 8192
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_WESTERN_RUN = re.compile(rb"[\x80\x84\x85\x8a\x8c\x8e\x91-\x9c\x9e-\xff]{1,3}")
_LETTERS_APART = re.compile(rb"(?<![A-Za-z\x80-\xff])[\xc0-\xff][\x80-\xff]+(?![A-Za-z\x80-\xff])")
_WIDE_RUN = re.compile(r"[^\x00-\x7f]+")
_ALPHABETIC = re.compile(r"[\t\n\r -~\xa0-\u017f\u0370-\u06ff\u2010-\u2026]")
_SPACED_HANGUL = re.compile(r"[가-힣] [가-힣]")
# Each of these standards puts punctuation and everyday characters in ranges of their own. Text read in
# the wrong one strays outside them. The first wins a tie.
_EVERYDAY_CODES = {
    "gb18030": re.compile(rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]"),
    "cp950": re.compile(rb"[\xa1\xa2\xa4-\xc5].|\xc6[\x40-\x7e]"),
    "cp932": re.compile(rb"[\x81-\x83\x88-\x97].|\x98[\x40-\x72]"),
    "euc_jp": re.compile(rb"[\xa1\xa3-\xa5\xb0-\xcf]."),
    "cp949": re.compile(rb"[\xa1\xa3\xb0-\xc8][\xa1-\xfe]"),
}
_LEAST_FIT = 0.5
_LEAST_WIDE_FIT = 0.85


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
    """Read Unicode, or a common Chinese, Japanese, Korean or Western encoding. Else raise ValueError."""
    try:
        # Rare Chinese characters fit no encoding well.
        return data.decode(likely_encoding(data) or "gb18030")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8, UTF-16 or GBK text; save it as UTF-8") from None


def likely_encoding(data: bytes) -> str | None:
    """None if no common encoding fits. The one named may still fail on a damaged file."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if 0 in data and (wide := _unmarked_wide_encoding(data)):
        return wide
    high = None if data.isascii() else _HIGH_BYTE.search(data)
    if high is None or _is_mostly_utf8(data):
        return "utf-8"
    start = max(high.start() - 1, 0)
    sample = data[start : start + _SAMPLE_BYTES]
    fits = {encoding: _eastern_fit(sample, encoding) for encoding in _EVERYDAY_CODES}
    fits["cp1252"] = _western_fit(sample)
    best = max(fits, key=fits.__getitem__)
    if fits[best] < _LEAST_WIDE_FIT and (wide := _unmarked_wide_encoding(data)):
        return wide
    return best if fits[best] >= _LEAST_FIT else None


def _is_mostly_utf8(data: bytes) -> bool:
    """A few bad bytes are damage, and no reason to read all the rest another way."""
    text = data.decode(errors="replace")
    bad = text.count("\ufffd") - data.count("\ufffd".encode())
    return not bad or len(text) - len(text.encode("ascii", "ignore")) >= 5 * bad


def _unmarked_wide_encoding(data: bytes) -> str | None:
    def fit(encoding: str) -> tuple[float, int]:
        text = data[:_SAMPLE_BYTES].decode(encoding, "replace")
        others = _ALPHABETIC.sub("", text)
        everyday = sum(any(_is_everyday(each, known) for known in _EVERYDAY_CODES) for each in others)
        return 1 - (len(others) - everyday) / len(text), len(text) - len(others)

    fits = {encoding: fit(encoding) for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] >= _LEAST_WIDE_FIT else None


def _eastern_fit(sample: bytes, encoding: str) -> float:
    """The share of everyday characters. One that stands alone may well be a Western sign and a letter."""
    text = sample.decode(encoding, "replace")
    runs = _WIDE_RUN.findall(text)
    everyday = sum(_is_everyday(each, encoding) * min(len(run) * 0.6, 1) for run in runs for each in run)
    fit = everyday / max(sum(map(len, runs)), 1)
    # Hangul has the codes of everyday Chinese, but Korean parts its words with spaces.
    is_korean = encoding == "cp949" and fit > 0.95 and len(_SPACED_HANGUL.findall(text)) > 2
    return float(fit + 0.05 * is_korean)


def _is_everyday(character: str, encoding: str) -> bool:
    return _EVERYDAY_CODES[encoding].fullmatch(character.encode(encoding, "ignore")) is not None


def _western_fit(sample: bytes) -> float:
    """Accents and typographic signs stand alone among ASCII, or in twos and threes within a word."""
    runs = _HIGH_RUN.findall(_LETTERS_APART.sub(b"", sample))
    fitting = sum(1 if len(run) == 1 else len(run) * 0.55 for run in runs if _WESTERN_RUN.fullmatch(run))
    return fitting / len(_HIGH_BYTE.findall(sample))
