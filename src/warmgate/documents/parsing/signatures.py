"""What a file's first bytes say that it is."""

import re
from typing import Literal

from warmgate.documents.structure import DocumentError

SUPPORTED = "Supported formats are PDF, DOCX, HTML, Markdown, CSV and text."

_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_PDF_HEADER_REACH = 1024
_NAMED_REACH = 65536  # a download may begin with what its server printed by mistake
_REFUSED = {
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP",
    "a compressed archive": rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh.1AY&SY",
    "in Rich Text Format (RTF)": rb"\{\\rtf",
    "a web archive (MHTML)": rb"From: <Saved by |MIME-Version: 1.0\s+Content-Type: multipart/related",
}


def container_of(data: bytes, suffix: str) -> Literal["pdf", "zip"] | None:
    """None for what may be text. Formats that are known and not supported are refused by name."""
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if data.startswith(_OFFICE_CONTAINER):
        raise _office_refusal(data)
    # Some PDFs have bytes before their header, but a text may also just speak of that header.
    header = data.find(b"%PDF-", 0, _NAMED_REACH if suffix == ".pdf" else _PDF_HEADER_REACH)
    if header == 0 or (header > 0 and (suffix == ".pdf" or data[-64:].rstrip().endswith(b"%%EOF"))):
        return "pdf"
    for name, signature in _REFUSED.items():
        if re.match(signature, data, re.DOTALL):
            raise DocumentError("unsupported_file", f"The file is {name}. {SUPPORTED}")
    return "zip" if suffix == ".docx" and b"PK\x03\x04" in data[:_NAMED_REACH] else None


def _office_refusal(data: bytes) -> DocumentError:
    if "EncryptedPackage".encode("utf-16-le") in data:
        return DocumentError(
            "invalid_file", "The file is encrypted with a password. Save a copy without one."
        )
    return DocumentError(
        "unsupported_file",
        "The file is in an old Office format (.doc, .xls or .ppt). Save it as DOCX, CSV or PDF.",
    )
