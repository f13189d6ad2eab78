"""Check boxes and drop-down lists of forms, whose state is in no text of the document."""

from lxml.etree import _Element as Element

from warmgate.documents.parsing.docx.names import W, child, is_on, value
from warmgate.documents.parsing.passages import whole_number


def choice_in(field: Element) -> str:
    """Empty for any other field."""
    if (box := child(field, "ffData", "checkBox")) is not None:
        return "☑" if is_on(box, "default" if child(box, "checked") is None else "checked") else "☐"
    if (choices := child(field, "ffData", "ddList")) is not None:
        entries = [each.get(W + "val", "") for each in choices.iterchildren(W + "listEntry")]
        chosen = whole_number(value(choices, "result") or value(choices, "default"), 0)
        return entries[chosen] if chosen < len(entries) else ""
    return ""
