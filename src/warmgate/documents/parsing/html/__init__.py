"""Web pages."""

import re

from lxml import etree

from warmgate.documents.parsing.html.clutter import drop_clutter
from warmgate.documents.parsing.html.flow import passages_in
from warmgate.documents.parsing.passages import document_of, one_line
from warmgate.documents.structure import Document, DocumentError

# Browsers show what follows these tags, where the parser would drop it.
_CLOSING = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_html(text: str) -> Document:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(_CLOSING.sub("", _CONTROLS.sub(" ", text)).encode() or b" ", parser)
    for error in parser.error_log.filter_from_fatals():
        cause = "its tags are nested too deeply" if "depth" in error.message else error.message.strip()
        raise DocumentError("invalid_file", f"The page cannot be read past line {error.line}: {cause}.")
    if root is None:
        return Document("", [])
    title = one_line(root.findtext("head/title") or "")
    has_scripts = root.find(".//script") is not None
    drop_clutter(root)
    document = document_of(passages_in(root), title)
    if has_scripts and not document.text:
        document.warnings.append(
            "The page's scripts are not run. Save it from a browser, or print it to PDF."
        )
    return document
