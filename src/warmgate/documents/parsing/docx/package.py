"""The ZIP archive around a Word document."""

import io
import posixpath
import zlib
from collections.abc import Iterator
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from lxml import etree
from lxml.etree import _Element as Element

from warmgate.core.units import MB, format_size
from warmgate.documents.parsing.docx.names import MC, M, W
from warmgate.documents.parsing.signatures import SUPPORTED
from warmgate.documents.structure import DocumentError

MAX_UNPACKED_BYTES = 64 * MB  # of the parts that are read, which pictures are not

_STRICT_NAMESPACES = {
    "http://purl.oclc.org/ooxml/wordprocessingml/main": W[1:-1],
    "http://purl.oclc.org/ooxml/officeDocument/math": M[1:-1],
}
_OTHER_FORMATS = {
    "xl/workbook.xml": "an Excel workbook. Save it as CSV or PDF",
    "ppt/presentation.xml": "a PowerPoint presentation. Save it as PDF",
    "mimetype": "an OpenDocument or EPUB file. Save it as DOCX or PDF",
}
_ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)
_ENCRYPTED_FLAG = 1
_USUAL_MAIN = "word/document.xml"


class Package:
    def __init__(self, data: bytes) -> None:
        try:
            self._archive = ZipFile(io.BytesIO(data))
        except _ZIP_FAULTS:
            raise _damaged("its ZIP archive is cut short or corrupt") from None
        self._entries = {_part_name("", each.filename): each for each in self._archive.infolist()}
        self._bytes_left = MAX_UNPACKED_BYTES
        for name, what in _OTHER_FORMATS.items():
            if name in self._entries and _USUAL_MAIN not in self._entries:
                raise DocumentError("unsupported_file", f"The file is {what}.")
        main = next(iter(self._targets("").get("officeDocument", ())), _USUAL_MAIN)
        if main not in self._entries and "[content_types].xml" not in self._entries:
            raise DocumentError(
                "unsupported_file", f"The file is a ZIP archive. Unpack it first. {SUPPORTED}"
            )
        self.main = self._part(main)
        if self.main.tag != W + "document":
            raise DocumentError("unsupported_file", f"The file is not a Word document. {SUPPORTED}")
        self._related = self._targets(main)

    def has(self, kind: str) -> bool:
        return kind in self._related

    def related(self, kind: str) -> Iterator[Element]:
        """The parts of one kind, such as styles or footnotes."""
        return (self._part(name) for name in self._related.get(kind, ()) if name in self._entries)

    def _targets(self, source: str) -> dict[str, list[str]]:
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        targets: dict[str, list[str]] = {}
        for link in self._part(listing) if listing in self._entries else ():
            path = _part_name(folder, unquote(link.get("Target", "")))
            targets.setdefault(link.get("Type", "").rpartition("/")[2], []).append(path)
        return targets

    def _part(self, name: str) -> Element:
        xml = _with_usual_namespaces(self._unpacked(name))
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        try:
            root = etree.fromstring(xml, parser)
        except etree.XMLSyntaxError as error:
            cause = "is nested too deeply" if "depth" in error.msg else "is not well-formed XML"
            raise _damaged(f"{name} {cause}") from None
        if root.getroottree().docinfo.doctype:
            raise _damaged(f"{name} declares a document type, which Word does not allow")
        # A fallback says again, for older programs, what the choice before it says.
        for fallback in list(root.iter(MC + "Fallback")):
            parent = fallback.getparent()  # none for the root, or within a fallback that has been cleared
            if parent is not None and parent.find(f"{MC}Choice//{W}t") is not None:
                fallback.clear()
        return root

    def _unpacked(self, name: str) -> bytes:
        if (entry := self._entries.get(name)) is None:
            raise _damaged(f"{name} is missing")
        if entry.flag_bits & _ENCRYPTED_FLAG:
            raise DocumentError(
                "invalid_file", "The file is encrypted with a password. Save a copy without one."
            )
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise _damaged(f"{name} is compressed in a way that Word does not use")
        self._bytes_left -= entry.file_size
        if self._bytes_left < 0:
            limit = format_size(MAX_UNPACKED_BYTES)
            raise DocumentError("invalid_file", f"The document's text and markup unpack to over {limit}.")
        try:
            with self._archive.open(entry) as file:
                return file.read(entry.file_size + 1)  # with a size, as the entry's own may be false
        except _ZIP_FAULTS:
            raise _damaged(f"{name} cannot be unpacked") from None


def _part_name(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path.replace("\\", "/"))).lstrip("/").lower()


def _with_usual_namespaces(xml: bytes) -> bytes:
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(xml[:2], "utf-8")
    for strict, usual in _STRICT_NAMESPACES.items():
        xml = xml.replace(strict.encode(encoding), usual.encode(encoding))
    return xml


def _damaged(cause: str) -> DocumentError:
    return DocumentError("invalid_file", f"The file is damaged: {cause}.")
