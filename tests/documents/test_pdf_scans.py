from contextlib import closing

import pytest

pypdfium2 = pytest.importorskip("pypdfium2")

from tests.documents.pdf_files import pdf, picture, text  # noqa: E402
from warmgate.core.units import GB  # noqa: E402
from warmgate.documents.parsing import ocr  # noqa: E402
from warmgate.documents.parsing.pdf import read_pdf  # noqa: E402
from warmgate.documents.structure import DocumentError  # noqa: E402
from warmgate.documents.workers.pool import Workers  # noqa: E402

TYPED = [text(72, 300, "A typed page.")]
STAMP = text(72, 30, "Filed on 3 May")


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "has_ocr", lambda: False)


@pytest.mark.usefixtures("without_ocr")
def test_without_ocr_a_scan_is_refused():
    with pytest.raises(DocumentError, match=r"no text.*page 1.*warmgate\[ocr\]"):
        read_pdf(pdf([picture()]))


@pytest.mark.usefixtures("without_ocr")
def test_without_ocr_scanned_pages_are_named():
    document = read_pdf(pdf([picture()], [picture(), STAMP], [picture(), *TYPED], [picture()]))
    (warning,) = document.warnings
    assert "pages 1-2, 4." in warning
    assert document.page_at(document.text.index("typed")) == 3


def test_a_page_with_only_a_figure_is_named():
    (warning,) = read_pdf(pdf(TYPED, [picture(0.5), STAMP])).warnings
    assert "picture stands on page 2" in warning


@pytest.mark.skipif(not ocr.has_ocr(), reason="needs the ocr extra")
@pytest.mark.parametrize("rotation", [0, 90, 180])
async def test_a_scan_is_read_in_a_worker(rotation):
    printed = [
        text(72, 200, "The ferry leaves at noon.", 20),
        text(72, 300, "Tickets are sold on board.", 20),
    ]
    with closing(pypdfium2.PdfDocument(pdf(printed))) as source:
        pixels = source[0].render(1, grayscale=True).to_numpy().tobytes()
    workers = Workers(1, 100, 2 * GB, preloaded=())
    try:
        scan = [picture(1, pixels, 612, 792)]
        document = await workers.run(read_pdf, pdf(TYPED, scan, page_keys=f"/Rotate {rotation}"))
    finally:
        await workers.close()
    assert (
        " ".join(document.text.split())
        == "A typed page. The ferry leaves at noon. Tickets are sold on board."
    )
    assert (document.page_at(document.text.index("ferry")), document.warnings) == (2, [])
