"""Turns a file's bytes into text with no byte order mark and one kind of line end."""

import re

from warmgate.core.text_files import likely_encoding
from warmgate.documents.parsing.signatures import SUPPORTED
from warmgate.documents.structure import DocumentError

_SAMPLE = 65536
_CONTROLS = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]")
_MOST_CONTROLS = 0.05
_DECLARATION = re.compile(
    rb"<(?:meta|\?xml)\s[^<>]*?(?:charset|encoding)\s*=\s*[\"']?([\w-]+)", re.IGNORECASE
)
_DECLARATION_REACH = 4096
# As in browsers, these labels stand for the wider encodings that pages really use.
_WIDER = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
}
# Editors and servers write these whatever the bytes are.
_DEFAULT_LABELS = ("utf-8", "utf8", "utf-16", "unicode", "iso-8859-1", "latin1", "us-ascii", "windows-1252")
# The accented letters of each language, by the code page that Windows has for it. The first wins a tie.
_ALPHABETS = {
    "cp1252": ("àâæçéèêëîïôœùûü", "äöüßé", "áéíñóúü¿¡", "áàâãçéêíóôõú", "àèéìòù", "åäæéöø", "áðéíóúýþæö"),
    "cp1250": ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíľňóôšťúýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "cp1254": ("çğıöşüâ",),
}
_LEAST_LEAD = 3  # letters
_LEAST_SHARE = 0.95  # a list of names from many languages fits no alphabet
# Elsewhere the same bytes may be signs, as in £5 or m³.
_WITHIN_WORD = re.compile(rb"(?<=[A-Za-z])[\x80-\xff]+(?=[a-z])")


def decode(data: bytes, *, is_markup: bool) -> tuple[str, list[str]]:
    """The text, and warnings about it."""
    warnings = []
    encoding = likely_encoding(data)
    if is_markup and not (encoding or "").startswith("utf") and (declared := _declared_encoding(data)):
        encoding = declared
    elif encoding is None or (encoding == "cp1252" and _latin_encoding(data) != encoding):
        encoding = _latin_encoding(data) if encoding else _rare_encoding(data)
        warnings.append(f"The encoding was guessed to be {encoding}. If the text is wrong, save it as UTF-8.")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text = data.decode(encoding, "replace")
        warnings.append(
            f"Bytes that are not valid {encoding} were replaced, the first at offset {error.start}."
        )
    sample = text[:_SAMPLE].rstrip("\0")
    if len(_CONTROLS.findall(sample)) > max(1, len(sample) * _MOST_CONTROLS) or (text and not sample):
        raise _not_text()
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), warnings


def _declared_encoding(data: bytes) -> str | None:
    found = _DECLARATION.search(data, 0, _DECLARATION_REACH)
    if not found or (label := found[1].decode().lower()) in _DEFAULT_LABELS:
        return None
    encoding = _WIDER.get(label, label)
    try:
        data.decode(encoding).encode()
        return encoding if found[0].decode(encoding) == found[0].decode("latin-1") else None
    except (LookupError, UnicodeError):
        return None


def _latin_encoding(data: bytes) -> str:
    """These code pages differ only in which letters they give, so the alphabets must tell them apart."""
    high = b"".join(_WITHIN_WORD.findall(data, 0, _SAMPLE))

    def fit(encoding: str) -> int:
        text = high.decode(encoding, "ignore").lower()
        return max(sum(map(text.count, alphabet)) for alphabet in _ALPHABETS[encoding])

    best = max(_ALPHABETS, key=fit)
    return best if fit(best) >= max(fit("cp1252") + _LEAST_LEAD, len(high) * _LEAST_SHARE) else "cp1252"


def _rare_encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(data, preemptive_behaviour=False).best()
    if best is None:
        raise _not_text()
    return best.encoding


def _not_text() -> DocumentError:
    return DocumentError(
        "unsupported_file", f"The file is binary, or text in an unknown encoding. {SUPPORTED}"
    )
