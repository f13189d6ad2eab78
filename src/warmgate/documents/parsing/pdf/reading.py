"""Opens a PDF, reads each page, and says what could not be read."""

import re
from contextlib import closing, suppress
from itertools import groupby, islice

import pypdfium2.raw as pdfium  # type: ignore[import-untyped]
from pypdfium2 import PdfDocument, PdfiumError, PdfPage

from warmgate.documents.parsing import ocr
from warmgate.documents.parsing.pdf.headings import Bookmark
from warmgate.documents.parsing.pdf.layout import laid_out
from warmgate.documents.parsing.pdf.pages import Page, read_page, scanned_page
from warmgate.documents.parsing.pdf.scans import read_scan
from warmgate.documents.structure import Document, DocumentError

MOST_PAGES = 20_000
_MOST_BOOKMARKS = 50_000
_MOST_RANGES = 20
_LONGEST_TITLE = 300
_NO_TITLE = re.compile(r"\A(untitled|microsoft word - )|\.(docx?|pdf|dvi|tex|xlsx?|indd)\Z", re.IGNORECASE)


def read_pdf(data: bytes, password: str | None = None) -> Document:
    """Raises DocumentError. PDFium allows one thread of a process at a time."""
    data = data[max(data.find(b"%PDF-"), 0) :]  # PDFium looks for the header only near the start
    with closing(_opened(data, password)) as file:
        if file.get_formtype() == pdfium.FORMTYPE_ACRO_FORM:
            with suppress(PdfiumError):
                file.init_forms()  # draws the values that the filling program left undrawn
        if len(file) > MOST_PAGES:
            raise DocumentError(
                "invalid_file", f"The PDF has {len(file):,} pages. The limit is {MOST_PAGES:,}."
            )
        pages, warnings = _pages(file)
        document = laid_out(pages, _bookmarks(file))
        if not document.text:
            raise DocumentError("invalid_file", " ".join(["The PDF has no text to read.", *warnings]))
        if b"%%EOF" not in data.rstrip(b"\0")[-4096:]:
            warnings.append("The PDF's end is missing or damaged, so some of its text may be missing.")
        if file.count_attachments():
            warnings.append("The files attached to the PDF were not read. Upload them by themselves.")
        document.title, document.warnings = _title(file, document), warnings
        return document


def _opened(data: bytes, password: str | None) -> PdfDocument:
    try:
        return PdfDocument(data, password=password)
    except PdfiumError as error:
        if error.err_code == pdfium.FPDF_ERR_PASSWORD:
            cause = "The PDF is locked with a password. Upload a copy without one."
        elif error.err_code == pdfium.FPDF_ERR_SECURITY:
            cause = (
                "The PDF is encrypted with a certificate or rights management. Upload an unprotected copy."
            )
        elif b"%PDF-" not in data[:1024]:
            cause = "The file is not a PDF: it does not begin with %PDF." if data else "The file is empty."
        elif b"%%EOF" not in data[-4096:]:
            cause = "The PDF is damaged: its end is missing, as after a download that was cut short."
        else:
            cause = "The PDF is damaged: its list of pages cannot be read."
        raise DocumentError("invalid_file", cause) from error


def _pages(file: PdfDocument) -> tuple[list[Page], list[str]]:
    pages, damaged, unread, illegible = [], [], [], []
    has_ocr, has_fields = ocr.has_ocr(), file.get_formtype() != pdfium.FORMTYPE_NONE
    for index in range(len(file)):
        page = Page()
        try:
            with closing(_loaded(file, index, has_fields)) as source:
                page = read_page(source)
                if page.needs_ocr and not has_ocr:
                    unread.append(index + 1)
                elif page.needs_ocr and (spans := read_scan(source)):
                    page = scanned_page(source, spans)
                elif page.needs_ocr:
                    illegible.append(index + 1)
        except PdfiumError:
            damaged.append(index + 1)
        pages.append(page)
    figures = [number for number, page in enumerate(pages, 1) if page.is_figure]
    warnings = (
        (figures, "Only a picture stands on {}. Any text in it was not read."),
        (damaged, "Damaged, and left out: {}."),
        (unread, "Scanned or without readable text, and left out for want of OCR: {}. " + ocr.MISSING_OCR),
        (illegible, "OCR found no text on {}."),
    )
    return pages, [warning.format(_listed(numbers)) for numbers, warning in warnings if numbers]


def _loaded(file: PdfDocument, index: int, has_fields: bool) -> PdfPage:
    """What is filled into a form, or typed onto the page, becomes part of the page, in memory only."""
    page = file[index]
    has_additions = has_fields or _has_typed_text(page)
    if has_additions and pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY) == pdfium.FLATTEN_SUCCESS:
        page.close()
        return file[index]
    return page


def _has_typed_text(page: PdfPage) -> bool:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        pdfium.FPDFPage_CloseAnnot(annotation)
        if kind == pdfium.FPDF_ANNOT_FREETEXT:
            return True
    return False


def _listed(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    more = f" and others, {len(numbers)} in all" if len(ranges) > _MOST_RANGES else ""
    return ("pages " if len(numbers) > 1 else "page ") + ", ".join(ranges[:_MOST_RANGES]) + more


def _bookmarks(file: PdfDocument) -> list[Bookmark]:
    bookmarks = []
    for each in islice(file.get_toc(), _MOST_BOOKMARKS):
        if (target := each.get_dest()) and (page := target.get_index()) is not None:
            try:
                bookmarks.append(Bookmark(each.get_title(), each.level + 1, page))
            except UnicodeDecodeError:
                continue  # the type's size may still show the heading
    return bookmarks


def _title(file: PdfDocument, document: Document) -> str | None:
    try:
        stated = " ".join(file.get_metadata_value("Title").split())
    except UnicodeDecodeError:
        stated = ""
    if stated and not _NO_TITLE.search(stated):
        return stated[:_LONGEST_TITLE]
    headings = (
        each for each in document.blocks if each.kind == "heading" and document.page_at(each.start) == 1
    )
    return next((document.text[each.start : each.end].lstrip("# ") for each in headings), None)
