"""PDF files: their text layer where they have one, else their pictures."""

from warmgate.documents.parsing.pdf.reading import read_pdf

__all__ = ["read_pdf"]
