"""Word documents."""

from itertools import chain

from warmgate.documents.parsing.docx.body import BodyReader
from warmgate.documents.parsing.docx.names import W
from warmgate.documents.parsing.docx.package import Package
from warmgate.documents.parsing.passages import document_of
from warmgate.documents.structure import Document

_UNREAD_PARTS = {"chart": "charts", "diagramData": "SmartArt", "aFChunk": "embedded documents"}


def read_docx(data: bytes) -> Document:
    package = Package(data)
    reader = BodyReader(package)
    body = list(reader.passages_in(package.main))
    # Each section may have its own copy of the same header.
    margins = dict.fromkeys(
        passage
        for part in chain(package.related("header"), package.related("footer"))
        for passage in reader.passages_in(part)
        if passage.kind != "heading" and any(map(str.isalpha, passage.text))
    )
    document = document_of([*body, *margins], reader.title)
    if unread := [name for kind, name in _UNREAD_PARTS.items() if package.has(kind)]:
        document.warnings.append(f"The text of {' and '.join(unread)} in the file was not read.")
    if not any(each.text.strip() for each in body) and package.main.find(f".//{W}drawing") is not None:
        document.warnings.append("The file holds only pictures. Save it as PDF to have them read by OCR.")
    return document
