"""Removes what is not the content of a page: scripts, controls, hidden parts and navigation."""

import re
from collections import Counter

from lxml import etree
from lxml.etree import _Element as Element

_TAGS = frozenset({"script", "style", "title", "template", "iframe", "svg", "select", "datalist", "rt", "rp"})
_ROLES = frozenset({"navigation", "search", "menu", "menubar", "toolbar", "contentinfo"})
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_SUSPECT_TAGS = ("header", "footer", "aside", "menu")
_SUSPECT_NAMES = re.compile(
    r"(?<![a-z])(?:nav|menu|breadcrumb|sidebar|dropdown|footer|editsection|headerlink|jump|skip)",
    re.IGNORECASE,
)
_CONTENT_TAGS = ("html", "body", "main", "article", "h1", "h2", "h3", "h4", "h5", "h6")
_LEAST_LINKED = 0.6
_DROPPED = "dropped-clutter"


def drop_clutter(root: Element) -> None:
    characters: Counter[Element] = Counter()
    linked: Counter[Element] = Counter()
    holds_content = set()
    # Backwards, so that an element's children have been counted.
    for element in reversed(list(root.iterdescendants(etree.Element))):
        parent = element.getparent()
        characters[parent] += len((element.tail or "").strip())
        own = characters[element] + len((element.text or "").strip())
        in_links = own if element.tag == "a" and element.get("href") else linked[element]
        if element.tag in ("main", "article", "h1") or element in holds_content:
            holds_content.add(parent)
        # Pages that scripts reveal, and tags left open, put the content inside what looks like clutter.
        is_spared = element.tag in _CONTENT_TAGS or element in holds_content
        if element.tag in _TAGS or (
            not is_spared
            and (_is_unread(element) or (in_links > own * _LEAST_LINKED and _is_suspect(element)))
        ):
            element.tag = _DROPPED
        else:
            characters[parent] += own
            linked[parent] += in_links
    etree.strip_elements(root, _DROPPED, with_tail=False)


def _is_unread(element: Element) -> bool:
    if element.tag in ("nav", "noscript") or element.get("role") in _ROLES:
        return True
    is_hidden = element.get("hidden") not in (None, "until-found") or _HIDDEN.search(element.get("style", ""))
    # A closed tab is content, and so is the hidden source of a drawn formula.
    return bool(is_hidden) and element.get("role") != "tabpanel" and element.find("math") is None


def _is_suspect(element: Element) -> bool:
    """A name proves nothing alone: a restaurant has a menu too."""
    names = f"{element.get('class', '')} {element.get('id', '')}"
    return element.tag in _SUSPECT_TAGS or _SUSPECT_NAMES.search(names) is not None
