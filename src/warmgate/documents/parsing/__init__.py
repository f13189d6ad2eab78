"""Reads a file of any supported format into a Document."""

from warmgate.documents.parsing.formats import parse

# Raise it whenever the same file would give another Document.
PARSER_VERSION = 1

__all__ = ["PARSER_VERSION", "has_ocr", "parse"]


def has_ocr() -> bool:
    from warmgate.documents.parsing import ocr

    return ocr.has_ocr()
