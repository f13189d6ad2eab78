"""Writes small PDFs. Places are in points from the top left of a US Letter page."""

import textwrap

_FONTS = {"plain": "Helvetica", "bold": "Helvetica-Bold", "code": "Courier"}
_CHINESE = (
    "<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType0/BaseFont/STSong-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>"
    "/FontDescriptor<</FontName/STSong-Light/Flags 6/Ascent 880/Descent -120/FontBBox[0 -120 1000 880]>>>>]>>"
)
# \1 is the fi ligature, and \2 a sign of no known meaning.
_ENCODING = "<</BaseEncoding/WinAnsiEncoding/Differences[1/fi/unknown]>>"


def text(x, y, words, size=10, font="plain"):
    code = words.encode("utf-16-be" if font == "chinese" else "cp1252").hex()
    return f"BT /{font} {size} Tf {x} {792 - y} Td <{code}> Tj ET\n"


def lines(x, y, rows, size=10, font="plain"):
    return [text(x, y + 1.2 * size * index, row, size, font) for index, row in enumerate(rows)]


def prose(x, y, words, width=90):
    return lines(x, y, textwrap.wrap(words, width, break_on_hyphens=False))


def grid(xs, ys):
    level = [f"{xs[0]} {792 - y} m {xs[-1]} {792 - y} l " for y in ys]
    return "".join([*level, *(f"{x} {792 - ys[0]} m {x} {792 - ys[-1]} l " for x in xs), "S\n"])


def picture(share=1.0, pixels=b"\xff", width=1, height=1):
    place = f"q {612 * share} 0 0 792 0 0 cm"
    return f"{place} BI /W {width} /H {height} /CS /G /BPC 8 /F /AHx ID {pixels.hex()}> EI Q\n"


def pdf(*pages, page_keys="", catalog="", trailer=""):
    """A page is a list of drawing commands. The first page is object 3, the next 5, and so on."""
    fonts = "".join(
        f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding{_ENCODING}>>"
        for key, name in _FONTS.items()
    )
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    resources = f"/Resources<</Font<<{fonts}/chinese{_CHINESE}>>>>"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 612 792]{resources}>>",
    ]
    for page in pages:
        content = "".join(page)
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{page_keys}>>")
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
    body, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    end = f"trailer<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode("ascii")
