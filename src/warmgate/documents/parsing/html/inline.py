"""The text of an element, without its structure."""

from lxml import etree
from lxml.etree import _Element as Element

from warmgate.documents.parsing.passages import one_line, raised

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
BLOCKS = frozenset(
    {*HEADINGS, "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"}
    | {"div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend"}
    | {"li", "main", "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul"}
)


def text_in(element: Element) -> str:
    """With the source's white space, and a line end at each break or block."""
    parts = []
    walk = etree.iterwalk(element, events=("start", "end"))
    for event, inner in walk:
        if event == "end":
            if inner is not element:
                parts += ["\n" if inner.tag in BLOCKS else "", inner.tail or ""]
        elif inner.tag == "math":
            parts.append(f"${formula_in(inner)}$")
            walk.skip_subtree()
        else:
            parts += ["\n" if inner.tag == "br" or inner.tag in BLOCKS else "", opening_text(inner)]
    return "".join(parts)


def opening_text(element: Element) -> str:
    """What comes before its first child."""
    if element.tag == "img":
        words = element.get("alt", "").strip()
        return f" {words} " if words and element.get("aria-hidden") != "true" else ""
    return raised(element.text or "") if element.tag == "sup" else element.text or ""


def formula_in(math: Element) -> str:
    """Its TeX source if the page has it, or else its symbols."""
    source = math.get("alttext") or math.findtext(".//annotation[@encoding='application/x-tex']")
    return one_line(source or " ".join(math.itertext()))
