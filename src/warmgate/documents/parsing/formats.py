"""Chooses the reader, by content first and then by suffix.

Readers are imported on use, because the server loads this package too and never parses.
"""

import re
from pathlib import PurePath

from warmgate.documents.parsing.decoding import decode
from warmgate.documents.parsing.plain import read_plain
from warmgate.documents.parsing.signatures import container_of
from warmgate.documents.structure import Document, DocumentError

_MARKDOWN = (".md", ".markdown", ".mdown", ".mkd", ".mdx")
_HTML = (".html", ".htm", ".xhtml", ".shtml")
_DELIMITED = (".csv", ".tsv", ".tab")
_PAGE_OPENING = re.compile(
    r"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+<(?:!doctype\s+html|html[\s>])", re.IGNORECASE | re.DOTALL
)
_OPENING_CHARACTERS = 4096


def parse(data: bytes, filename: str) -> Document:
    """Raises DocumentError, which names the cause, for a file that cannot be read."""
    suffix = PurePath(filename.strip()).suffix.lower()
    match container_of(data, suffix):
        case "pdf":
            from warmgate.documents.parsing.pdf import read_pdf

            return read_pdf(data)
        case "zip":
            from warmgate.documents.parsing.docx import read_docx

            return read_docx(data)
    text, warnings = decode(
        data, is_markup=suffix in _HTML or _is_page(data[:_OPENING_CHARACTERS].decode("latin-1"))
    )
    document = _read_text(text, suffix)
    document.warnings += warnings
    return document


def _read_text(text: str, suffix: str) -> Document:
    if suffix in _HTML or _is_page(text):
        from warmgate.documents.parsing.html import read_html

        return read_html(text)
    if suffix in _MARKDOWN:
        from warmgate.documents.parsing.markdown import read_markdown

        return read_markdown(text)
    if suffix in _DELIMITED:
        from warmgate.documents.parsing.delimited import read_delimited

        return read_delimited(text, "," if suffix == ".csv" else "\t")
    if suffix in (".pdf", ".docx"):
        raise DocumentError(
            "invalid_file",
            f"The file is named {suffix} but is not in that format. If it is text, name it .txt.",
        )
    # In source code and settings, a line that begins with # is a comment.
    return read_plain(text, has_headings=suffix in ("", ".txt", ".text"))


def _is_page(text: str) -> bool:
    return _PAGE_OPENING.match(text, 0, _OPENING_CHARACTERS) is not None
