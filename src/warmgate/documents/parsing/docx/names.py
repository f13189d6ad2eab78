"""The XML namespaces of a Word document, and how its properties are spelled."""

from lxml.etree import _Element as Element

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
MC = "{http://schemas.openxmlformats.org/markup-compatibility/2006}"


def child(element: Element | None, *path: str) -> Element | None:
    for name in path:
        if element is not None:
            element = next(element.iterchildren(W + name), None)
    return element


def value(element: Element | None, *path: str) -> str | None:
    found = child(element, *path)
    return None if found is None else found.get(W + "val", "")


def is_on(element: Element | None, *path: str) -> bool:
    return value(element, *path) not in (None, "0", "false", "off")
