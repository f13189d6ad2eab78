import io
import random
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from warmgate.documents.parsing import parse
from warmgate.documents.parsing.docx.package import MAX_UNPACKED_BYTES
from warmgate.documents.structure import DocumentError

NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)


def archive(files):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return buffer.getvalue()


def docx(body, **parts):
    links = "".join(f'<Relationship Type="x/{kind}" Target="{kind}.xml"/>' for kind in parts)
    parts["document"] = f"<w:body>{body}</w:body>"
    files = {f"word/{kind}.xml": f"<w:{kind} {NAMESPACES}>{xml}</w:{kind}>" for kind, xml in parts.items()}
    return archive(files | {"word/_rels/document.xml.rels": f"<Relationships>{links}</Relationships>"})


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content if content.startswith('<') else run(content)}</w:p>"


def read(body, **parts):
    document = parse(docx(body, **parts), "any name")
    return [document.text[block.start : block.end] for block in document.blocks]


def test_styles_give_headings_and_code():
    styles = """<w:style w:styleId="2"><w:name w:val="heading 2"/></w:style>
        <w:style w:styleId="Mine"><w:basedOn w:val="2"/></w:style>
        <w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>
        <w:style w:styleId="C"><w:name w:val="Source Code"/></w:style>"""
    lines = [("Guide", "Title"), ("Setup", "Mine"), ("Words", "Loop"), ("if a:", "C"), ("  b", "C")]
    body = "".join(paragraph(text, f'<w:pStyle w:val="{style}"/>') for text, style in lines)
    assert read(body, styles=styles) == ["# Guide", "## Setup", "Words", "if a:\n  b"]


def test_lists_count_as_word_does():
    numbering = """<w:abstractNum w:abstractNumId="0">
        <w:lvl w:ilvl="0"><w:numFmt w:val="chineseCounting"/><w:lvlText w:val="第%1条"/>
        <w:start w:val="10"/></w:lvl>
        <w:lvl w:ilvl="1"><w:numFmt w:val="lowerRoman"/><w:lvlText w:val="(%2)"/></w:lvl>
        <w:lvl w:ilvl="2"><w:numFmt w:val="bullet"/></w:lvl></w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
        <w:num w:numId="2"><w:abstractNumId w:val="0"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="101"/></w:lvlOverride></w:num>"""
    items = [(1, 0), (1, 1), (1, 1), (1, 2), (1, 0), (1, 1), (2, 0), (2, 0), (0, 0)]
    body = "".join(
        paragraph("x", f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{key}"/></w:numPr>')
        for key, level in items
    )
    expected = "第十条 x|  (i) x|  (ii) x|    - x|第十一条 x|  (i) x|第一百零一条 x|第一百零二条 x|x"
    assert read(body, numbering=numbering) == expected.split("|")


def test_tracked_changes_are_accepted():
    body = paragraph(f"<w:ins>{run('New ')}</w:ins><w:del>{run('old ')}</w:del>", "<w:rPr><w:del/></w:rPr>")
    body += paragraph(f"<w:moveFrom>{run('gone')}</w:moveFrom><w:moveTo>{run('moved')}</w:moveTo>")
    assert read(body) == ["New moved"]


def test_fields_show_their_results_and_runs_their_signs():
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end")
    )
    code = "<w:r><w:instrText>HYPERLINK</w:instrText></w:r>"
    field = begin + code + begin + code + separate + run("inner") + end + separate + run("link ") + end
    signs = '<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>' + run("10")
    power = run("3", '<w:vertAlign w:val="superscript"/>')
    assert read(paragraph(field + signs + power + run("hidden", "<w:vanish/>"))) == ["link ≤10³"]


def test_notes_and_text_boxes_follow_their_paragraph_once():
    box = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
    choices = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    drawing = f"<mc:AlternateContent>{choices}</mc:AlternateContent>"
    body = paragraph(f'{run("A claim")}<w:r><w:footnoteReference w:id="7"/>{drawing}</w:r>{run(" stands.")}')
    footnotes = f'<w:footnote w:id="7">{paragraph("Its source")}</w:footnote>'
    assert read(
        body + f"<w:sdt>{paragraph('Next')}</w:sdt>", footnotes=footnotes, footer=paragraph("Draft")
    ) == [
        "A claim[^1] stands.",
        "[^1]: Its source",
        "Boxed",
        "Next",
        "Draft",
    ]


def test_merged_cells_and_deleted_rows():
    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"

    rows = [
        cell("Item", '<w:gridSpan w:val="2"/>') + cell("Count"),
        cell("Tea", '<w:vMerge w:val="restart"/>') + cell("green") + cell("1"),
        cell("", "<w:vMerge/>") + cell("black") + cell("2"),
        "<w:trPr><w:del/></w:trPr>" + cell("Rice") + cell("3"),
    ]
    document = parse(docx("<w:tbl><w:tr>" + "</w:tr><w:tr>".join(rows) + "</w:tr></w:tbl>"), "a.docx")
    assert document.text == "Item\t\tCount\nTea\tgreen\t1\nTea\tblack\t2"
    assert document.text[: document.blocks[0].header_end] == "Item\t\tCount"


def test_formulas():
    a, b = "<m:r><m:t>a</m:t></m:r>", "<m:r><m:t>b</m:t></m:r>"
    power = f"<m:sSup><m:e><m:d><m:e>{a}</m:e></m:d></m:e><m:sup>{b}</m:sup></m:sSup>"
    root = f"<m:rad><m:deg/><m:e>{power}</m:e></m:rad>"
    formula = f"<m:oMath><m:f><m:fPr/><m:num>{a}</m:num><m:den>{root}</m:den></m:f></m:oMath>"
    tex = r"\frac{a}{\sqrt{(a)^{b}}}"
    assert read(paragraph(formula) + paragraph(run("So ") + formula)) == [f"$${tex}$$", f"So ${tex}$"]


def test_what_is_not_read_gives_a_warning():
    warnings = parse(docx(paragraph("<w:r><w:drawing/></w:r>"), chart=""), "a.docx").warnings
    assert "charts" in warnings[0]
    assert "only pictures" in warnings[1]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: docx(paragraph("Words"))[:-40], "cut short"),
        (lambda: docx("<w:p>"), "not well-formed"),
        (lambda: docx("<w:sdt>" * 300 + "</w:sdt>" * 300), "nested too deeply"),
        (lambda: docx(" " * MAX_UNPACKED_BYTES), "unpack to over"),
        (lambda: archive({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}), "document type"),
        (lambda: archive({"xl/workbook.xml": ""}), "Excel"),
        (lambda: archive({"notes.txt": ""}), "ZIP archive"),
        (lambda: bytes.fromhex("d0cf11e0a1b11ae1") + "EncryptedPackage".encode("utf-16-le"), "password"),
    ],
)
def test_refusals_name_the_cause(make, cause):
    with pytest.raises(DocumentError, match=cause):
        parse(make(), "a.docx")


def test_the_deepest_nesting_allowed_is_read():
    assert read("<w:tbl><w:tr><w:tc/><w:tc>" * 80 + paragraph("Deep") + "</w:tc></w:tr></w:tbl>" * 80) == [
        "\tDeep"
    ]


def test_a_damaged_byte_never_changes_the_text_unnoticed():
    clean, chance = docx(paragraph("Words")), random.Random(8)
    for _ in range(1000):
        data = bytearray(clean)
        data[chance.randrange(4, len(data))] = chance.randrange(256)
        try:
            text = parse(bytes(data), "a.docx").text
        except DocumentError:
            continue
        assert text == "Words"


def test_a_fallback_may_hold_another():
    choices = f"<mc:Choice>{run('New')}</mc:Choice>"
    choices += f"<mc:Fallback><mc:Fallback>{run('Old')}</mc:Fallback></mc:Fallback>"
    assert read(paragraph(f"<mc:AlternateContent>{choices}</mc:AlternateContent>")) == ["New"]


def test_symbol_fonts_are_read_as_they_are_shown():
    symbol, dings = (f'<w:rFonts w:ascii="{font}"/>' for font in ("Symbol", "Wingdings"))
    doses = run("5 ") + run("m", symbol) + run("g ") + run("\uf0b3 2 毫", symbol) + run(" \uf0fe", dings)
    inserted = f'<w:r><w:rPr>{dings}</w:rPr><w:sym w:font="Symbol" w:char="F0B1"/></w:r>'
    assert read(paragraph(doses + inserted)) == ["5 μg ≥ 2 毫 ☑±"]


def test_a_runs_style_may_hide_or_raise_it():
    styles = """<w:style w:styleId="Hint"><w:rPr><w:vanish/></w:rPr></w:style>
        <w:style w:styleId="Up"><w:basedOn w:val="Power"/></w:style>
        <w:style w:styleId="Power"><w:basedOn w:val="Up"/>
        <w:rPr><w:vertAlign w:val="superscript"/></w:rPr></w:style>"""
    hint, up = '<w:rStyle w:val="Hint"/>', '<w:rStyle w:val="Up"/>'
    runs = run("10") + run("3", up) + run("hidden", hint) + run(" shown", hint + '<w:vanish w:val="0"/>')
    assert read(paragraph(runs), styles=styles) == ["10³ shown"]


@pytest.mark.parametrize(
    ("field", "shown"),
    [
        ('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>', "☑"),
        ('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>', "☐"),
        ('<w:checkBox><w:default w:val="1"/></w:checkBox>', "☑"),
        ('<w:ddList><w:result w:val="1"/><w:listEntry w:val="S"/><w:listEntry w:val="M"/></w:ddList>', "M"),
        ('<w:ddList><w:listEntry w:val="S"/><w:listEntry w:val="M"/></w:ddList>', "S"),
        ("<w:ddList/>", ""),
    ],
    ids=["ticked", "cleared", "ticked by default", "chosen", "first", "empty"],
)
def test_a_form_shows_its_choices(field, shown):
    marks = f'<w:fldChar w:fldCharType="begin"><w:ffData>{field}</w:ffData></w:fldChar>'
    marks += '<w:fldChar w:fldCharType="end"/>'
    assert read(paragraph(f"<w:r>{marks}</w:r>" + run("!"))) == [shown + "!"]


def test_a_whole_number_may_be_written_with_a_fraction():
    assert read(paragraph("Part", '<w:outlineLvl w:val="1.0"/>')) == ["## Part"]


WORDS = f"<w:document {NAMESPACES}><w:body>{paragraph('Words')}</w:body></w:document>"
STRICT = WORDS.replace(
    "schemas.openxmlformats.org/wordprocessingml/2006", "purl.oclc.org/ooxml/wordprocessingml"
)
LINK = '<Relationships><Relationship Type="x/officeDocument" Target="{}"/></Relationships>'
PACKAGES = {
    "strict": {"word/document.xml": STRICT},
    "strict in UTF-16": {"word/document.xml": STRICT.encode("utf-16")},
    "another name": {"word/document2.xml": WORDS, "_rels/.rels": LINK.format("/word/document2.xml")},
    "backslashes": {"word\\main.xml": WORDS, "_rels\\.rels": LINK.format("word\\main.xml")},
    "a leading slash": {"/word/document.xml": WORDS},
    "a leading dot": {"./word/document.xml": WORDS},
    "a mimetype entry": {"mimetype": "", "word/document.xml": WORDS},
}


@pytest.mark.parametrize("name", PACKAGES)
def test_packages_as_other_programs_write_them(name):
    assert parse(archive(PACKAGES[name]), "a.docx").text == "Words"


def test_what_a_download_put_before_the_archive_is_passed_over():
    assert parse(b"\xef\xbb\xbf\r\n" + docx(paragraph("Words")), "a.DOCX").text == "Words"
