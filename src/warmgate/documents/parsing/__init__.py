"""Reads a file of any supported format into a Document."""

from warmgate.documents.parsing.formats import parse
from warmgate.documents.parsing.ocr import has_ocr

# Raise it whenever the same file would give another Document.
PARSER_VERSION = 2

__all__ = ["PARSER_VERSION", "has_ocr", "parse"]
