"""A Word file is refused with a DocumentError, or gives blocks in order, and text in proportion.

An input is an archive, or the XML of the body, styles, numbering, footnotes and header, with NULs between.
"""

import copy

from lxml import etree

from tests.documents.test_formats_docx import NAMESPACES, docx, paragraph, run
from warmgate.documents.parsing.docx import read_docx
from warmgate.documents.structure import DocumentError

_PARTS = ("styles", "numbering", "footnotes", "header")
_VALUES = (
    "",
    "0",
    "1",
    "2",
    "8",
    "9",
    "-1",
    "99999",
    "9" * 30,
    "²",
    "D800",
    "F0A3",
    "%1.%9",
    "Title",
    "bullet",
    "end",
)
_LISTED = '<w:numPr><w:ilvl w:val="1"/><w:numId w:val="1"/></w:numPr>'
_CELL = f'<w:tc><w:tcPr><w:gridSpan w:val="2"/><w:vMerge/></w:tcPr>{paragraph("a|b")}</w:tc>'
_ROW = f'<w:tr><w:trPr><w:tblHeader/><w:gridBefore w:val="1"/></w:trPr>{_CELL * 2}</w:tr>'
_SUM = '<m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr><m:sub><m:t>i</m:t></m:sub>'
_SUM += "<m:e><m:f><m:num/></m:f></m:e></m:nary>"
_BOX = f"<w:txbxContent>{paragraph('Box')}</w:txbxContent>"
_CHOICES = '<w:ddList><w:result w:val="0"/><w:listEntry w:val="S"/></w:ddList>'
_CHOICES += '<w:checkBox><w:checked w:val="1"/></w:checkBox>'
_BODIES = (
    paragraph("Guide", '<w:pStyle w:val="1"/><w:outlineLvl w:val="1"/>') + paragraph("Item", _LISTED) * 2,
    f"<w:tbl>{_ROW * 2}</w:tbl>" + paragraph("if a:", '<w:pStyle w:val="2"/>'),
    paragraph(f"<m:oMath>{_SUM}<m:d><m:e/></m:d><m:rad/></m:oMath>"),
    paragraph('<w:r><w:footnoteReference w:id="1"/><w:sym w:font="Symbol" w:char="F0A3"/><w:br/></w:r>'),
    paragraph(
        f"<mc:AlternateContent><mc:Choice>{_BOX}</mc:Choice><mc:Fallback>{_BOX}</mc:Fallback></mc:AlternateContent>"
    ),
    paragraph(
        f"<w:del>{run('Old')}</w:del>" + run("2", '<w:vertAlign w:val="superscript"/>'),
        "<w:rPr><w:del/></w:rPr>",
    ),
    paragraph(
        '<w:r><w:fldChar w:fldCharType="begin"/><w:fldChar w:fldCharType="separate"/><w:t>A</w:t></w:r>'
    ),
    paragraph(run("m\uf0b3", '<w:rStyle w:val="2"/><w:rFonts w:ascii="Symbol"/><w:vanish w:val="0"/>')),
    paragraph(f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{_CHOICES}</w:ffData></w:fldChar></w:r>'),
)
_OTHERS = (
    '<w:style w:styleId="1"><w:name w:val="Title"/><w:basedOn w:val="0"/></w:style>'
    '<w:style w:styleId="2"><w:name w:val="Code"/></w:style>',
    '<w:abstractNum w:abstractNumId="0"><w:lvl w:ilvl="1"><w:start w:val="3"/><w:numFmt w:val="lowerRoman"/>'
    '<w:lvlText w:val="%1.%2"/></w:lvl></w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/>'
    '<w:lvlOverride w:ilvl="1"><w:startOverride w:val="9"/></w:lvlOverride></w:num>',
    f'<w:footnote w:id="1">{paragraph("Note")}</w:footnote>',
    paragraph("Head"),
)


def tree_of(xml):
    return etree.fromstring(f"<root {NAMESPACES}>{xml}</root>")


_DONORS = list(tree_of("".join((*_BODIES, *_OTHERS))).iterdescendants())


def seeds():
    parts = ["\0".join((body, *_OTHERS)).encode() for body in _BODIES]
    return [*parts, archive_of(parts[0])]


def archive_of(data):
    if data.startswith(b"PK"):
        return data
    body, *others = data.decode(errors="ignore").split("\0")
    return docx(body, **dict(zip(_PARTS, others, strict=False)))


def mutate(data, rng):
    parts = data.decode(errors="ignore").split("\0")
    at = rng.choice((0, rng.randrange(len(parts))))
    try:
        root = tree_of(parts[at])
    except etree.XMLSyntaxError:
        return data
    change(rng.choice(list(root.iter(etree.Element))), rng)
    parts[at] = etree.tostring(root, encoding="unicode").partition(">")[2].removesuffix("</root>")
    return "\0".join(parts).encode()


def change(element, rng):
    parent, move = element.getparent(), rng.randrange(6)
    if move < 2 and element.attrib:
        element.set(rng.choice(element.keys()), rng.choice(_VALUES))
    elif parent is None or move < 3:
        element.insert(rng.randint(0, len(element)), copy.deepcopy(rng.choice(_DONORS)))
    elif move == 3:
        parent.remove(element)
    elif move == 4:
        rng.choice(list(element.iter(etree.Element))).append(copy.deepcopy(element))
    else:
        element.addnext(copy.deepcopy(element))


def check(data):
    try:
        document = read_docx(archive_of(data))
    except DocumentError:
        return
    assert b"\0" not in document.text.encode()
    assert len(document.text) <= 100 * len(data)
    edges = [0, *(edge for block in document.blocks for edge in (block.start, block.end)), len(document.text)]
    assert edges == sorted(edges)
    assert all(document.text[block.start : block.end].strip() for block in document.blocks)
